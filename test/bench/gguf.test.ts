import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { blockCount, byteSize, TENSOR_TYPES, type TensorInfo, writeGguf } from "../../bench/gguf/container.ts";
import { tensorsOf } from "../../bench/gguf/layout.ts";
import { float16Bits, randomBlocks } from "../../bench/gguf/random-blocks.ts";
import { ensureGguf } from "../../bench/gguf/random-model.ts";
import { seededBytes } from "../../bench/random.ts";
import { GEOMETRY } from "../../bench/workload.ts";

vi.mock("../../bench/progress.ts");

function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "coli-bench-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe("the container", () => {
  const tensors: TensorInfo[] = [
    { name: "a", type: "Q4_0", shape: [32] },
    { name: "b", type: "F32", shape: [1] },
  ];

  test("has GGUF's header and aligns every tensor to 32 bytes", () => {
    const path = join(temporaryFolder(), "model.gguf");
    writeGguf(path, { k: { uint32: 7 } }, tensors, (tensor) => [Buffer.alloc(byteSize(tensor), 0xff)]);
    const expected = [
      "47475546 03000000 0200000000000000 0100000000000000",
      "0100000000000000 6b 04000000 07000000",
      "0100000000000000 61 01000000 2000000000000000 02000000 0000000000000000",
      "0100000000000000 62 01000000 0100000000000000 00000000 2000000000000000",
      "00".repeat(21),
      "ff".repeat(18).padEnd(64, "0"),
      "ff".repeat(4).padEnd(64, "0"),
    ];
    expect(readFileSync(path, "hex")).toBe(expected.join("").replaceAll(" ", ""));
  });

  test("leaves nothing behind when writing fails", () => {
    const folder = temporaryFolder();
    const fail = (): never => {
      throw new Error("disk full");
    };
    expect(() => writeGguf(join(folder, "model.gguf"), {}, tensors, fail)).toThrow("disk full");
    expect(readdirSync(folder)).toEqual([]);
  });

  test("refuses rows that are not whole blocks", () => {
    expect(() => blockCount({ name: "a", type: "Q6_K", shape: [128, 2] })).toThrow("multiples of 256");
  });
});

describe("random blocks", () => {
  test.each([
    [1, 0x3c00],
    [0.1, 0x2e66],
    [1.9999, 0x4000],
    [2 ** -14, 0x0400],
    [2 ** -24, 0x0001],
  ])("%d is the float16 %i", (value, bits) => expect(float16Bits(value)).toBe(bits));

  test("Q4_0 values have zero mean and the requested rms", () => {
    const bytes = randomBlocks(seededBytes(1), "Q4_0", 8192, 0.5);
    const values: number[] = [];
    for (let at = 0; at < bytes.length; at += 18) {
      const half = bytes.readUInt16LE(at);
      const scale = (half >> 15 ? -1 : 1) * 2 ** (((half >> 10) & 31) - 15) * (1 + (half & 1023) / 1024);
      for (const byte of bytes.subarray(at + 2, at + 18))
        values.push(scale * ((byte & 15) - 8), scale * ((byte >> 4) - 8));
    }
    expect(values.reduce((sum, value) => sum + value) / values.length).toBeCloseTo(0, 2);
    expect(Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0) / values.length)).toBeCloseTo(0.5, 2);
  });
});

describe("the model", () => {
  const tiny = { ...GEOMETRY, hidden_size: 256, intermediate_size: 32, num_hidden_layers: 1, vocab_size: 300 };

  test("has the published 6.9 billion parameters", () => {
    const sizes = tensorsOf(GEOMETRY).map((tensor) => blockCount(tensor) * TENSOR_TYPES[tensor.type].blockValues);
    expect(sizes.reduce((sum, size) => sum + size)).toBe(6_919_161_856);
  });

  test("is the same every time", () => {
    const write = (): Buffer => readFileSync(ensureGguf(temporaryFolder(), tiny));
    expect(write().equals(write())).toBe(true);
  });

  test("is reused for its own geometry only", () => {
    const scratch = temporaryFolder();
    const path = ensureGguf(scratch, tiny);
    writeFileSync(path, "");
    expect(statSync(ensureGguf(scratch, tiny)).size).toBe(0);
    expect(ensureGguf(scratch, { ...tiny, num_experts: 8 })).not.toBe(path);
  });
});
