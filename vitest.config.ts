import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // test/cross needs zig and emulators, or is slow; CI's `cross` step sets the variable.
    include: [process.env.COLI_TEST_CROSS ? "test/cross/*.test.ts" : "test/!(cross)/*.test.ts"],
    // The few tests that run under ThreadSanitizer build the engines that they need.
    globalSetup:
      process.env.COLI_TEST_CROSS || process.env.COLI_SANITIZE === "thread" ? [] : "test/support/build-engines.ts",
    // Tests wait on compilers and engines. These limits only end a hang; no test measures time.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
  },
});
