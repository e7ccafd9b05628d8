import { expect, test } from "vitest";
import { requireEqualKernels } from "../../bench/compare.ts";
import { peerDependencies } from "../../bench/peer/install.ts";
import { cpuLibrary, enabledFeatures, repackedBytes } from "../../bench/peer/log.ts";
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
  expect(cpuLibrary([])).toBeNull();
});

test("a peer on narrower kernels than ours is refused", () => {
  expect(() => requireEqualKernels("avx512-vnni", ["AVX2"])).toThrow(Refusal);
  expect(() => requireEqualKernels("avx512-vnni", ["AVX512_VNNI"])).not.toThrow();
  expect(() => requireEqualKernels("avx2", ["AVX2"])).not.toThrow();
});
