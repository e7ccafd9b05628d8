import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { peerDependencies } from "../../bench/peer/install.ts";
import { cpuLibrary, enabledFeatures, repackedBytes } from "../../bench/peer/log.ts";
import { requireEqualKernels, withPeer } from "../../bench/peer/process.ts";
import { Refusal } from "../../launcher/errors.ts";

test("only the platform's CPU binaries are installed", () => {
  expect(Object.keys(peerDependencies("win32-x64"))).toEqual(["node-llama-cpp", "@node-llama-cpp/win-x64"]);
  expect(() => peerDependencies("darwin-arm64")).toThrow(Refusal);
});

test("the build is read from what llama.cpp says about itself", () => {
  expect(enabledFeatures("CPU : AVX2 = 1 | AMX_INT8 = 0 | SVE_CNT = 16 | REPACK = 1 | ")).toEqual(["AVX2", "REPACK"]);
  expect(repackedBytes("load_tensors:   CPU_REPACK model buffer size =     1.50 MiB")).toBe(1.5 * 2 ** 20);
  expect(repackedBytes("load_tensors:          CPU model buffer size =     1.50 MiB")).toBe(0);
  expect(cpuLibrary(["bins/libggml-base.so", "bins/libggml-cpu-zen4.so"])).toBe("ggml-cpu-zen4");
  expect(cpuLibrary(["ggml-cpu-haswell/libggml-cpu-haswell.so", "libggml-cpu-zen4.so"])).toBe(
    "ggml-cpu-haswell and ggml-cpu-zen4",
  );
  expect(cpuLibrary([])).toBeNull();
});

test("a peer on other kernels than were meant is refused", () => {
  const build = (library: string, ...features: string[]) => ({ release: "v1", library, features, repacked_bytes: 0 });
  const [narrow, wide] = [build("ggml-cpu-haswell", "AVX2"), build("ggml-cpu-zen4", "AVX2", "AVX512_VNNI")];
  expect(() => requireEqualKernels("avx512-vnni", narrow)).toThrow(Refusal);
  expect(() => requireEqualKernels("avx512-vnni", wide)).not.toThrow();
  expect(() => requireEqualKernels("avx2", narrow, "ggml-cpu-haswell")).not.toThrow();
  expect(() => requireEqualKernels("avx2", wide, "ggml-cpu-haswell")).toThrow("loaded ggml-cpu-zen4");
});

test("the peer's answers, errors and death all reach the caller", async () => {
  const folder = mkdtempSync(join(tmpdir(), "coli-peer-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = join(folder, "child.mjs");
  writeFileSync(
    script,
    `process.on("message", ({ name, args }) =>
      name === "build" ? process.exit(3) : process.send(name === "rewind" ? { error: "No." } : { value: args[1] }));`,
  );
  const request = { model: "m", vocabulary: 8, threads: 1, context: 8, depth: 0, mmap: false };
  await withPeer(script, request, async (peer) => {
    expect(await peer("prefill", true, 7)).toBe(7);
    await expect(peer("rewind", true, 0)).rejects.toThrow("llama.cpp: No.");
    await expect(peer("build")).rejects.toThrow("status 3");
  });
});
