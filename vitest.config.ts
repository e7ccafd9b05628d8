import { defineConfig } from "vitest/config";

const { COLI_TEST_CROSS, COLI_TEST_CONFORMANCE, COLI_SANITIZE } = process.env;
// CI's steps of these names set the variables: test/cross needs zig and emulators, or is slow, and test/conformance an archive.
const apart = COLI_TEST_CROSS ? "cross" : COLI_TEST_CONFORMANCE && "conformance";

export default defineConfig({
  test: {
    include: [`test/${apart || "!(cross|conformance)"}/*.test.ts`],
    // The few tests that run under ThreadSanitizer build the engines that they need.
    globalSetup: COLI_TEST_CROSS || COLI_SANITIZE === "thread" ? [] : "test/support/build-engines.ts",
    maxConcurrency: apart === "conformance" ? 2 : 5,
    // Tests wait on compilers and engines. These limits only end a hang; no test measures time.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    maxWorkers: 2,
  },
});
