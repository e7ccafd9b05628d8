import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import qwen3 from "../../bench/geometries/qwen3-moe.json";
import qwen36 from "../../bench/geometries/qwen36.json";
import { blockCount, byteSize, TENSOR_TYPES, type TensorInfo, writeGguf } from "../../bench/gguf/container.ts";
import { layoutOf } from "../../bench/gguf/layout.ts";
import { float16Bits, quantise } from "../../bench/gguf/quantise.ts";
import { randomBlocks } from "../../bench/gguf/random-blocks.ts";
import { ensureGguf } from "../../bench/gguf/random-model.ts";
import { ensureRealGguf } from "../../bench/gguf/real-model.ts";
import { seededBytes } from "../../bench/random.ts";
import { GEOMETRY } from "../../bench/workload.ts";
import { writeTensors } from "../support/checkpoints.ts";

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
    [1 + 2 ** -11, 0x3c00],
    [1 + 3 * 2 ** -11, 0x3c02],
    [-2, 0xc000],
    [-0, 0x8000],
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

  test.each([
    [6_919_161_856, GEOMETRY],
    [30_532_122_624, qwen3],
    [34_660_610_688, qwen36],
  ])("has the published %i parameters", (count, geometry) => {
    const sizes = layoutOf(geometry).tensors.map(
      (tensor) => blockCount(tensor) * TENSOR_TYPES[tensor.type].blockValues,
    );
    expect(sizes.reduce((sum, size) => sum + size)).toBe(count);
  });

  test("takes its number of layers from either level of a nested config", () => {
    const layout = layoutOf({ ...qwen36, num_hidden_layers: 4 });
    expect(layout).toEqual(layoutOf({ ...qwen36, text_config: { ...qwen36.text_config, num_hidden_layers: 4 } }));
    const mixers = layout.tensors.map(({ name }) => name).filter((name) => /ssm_out|attn_output/.test(name));
    expect(mixers.join()).toBe(
      "blk.0.ssm_out.weight,blk.1.ssm_out.weight,blk.2.ssm_out.weight,blk.3.attn_output.weight",
    );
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

describe("real weights", () => {
  const block = (...first: number[]) => Float32Array.from({ length: 32 }, (_, at) => first[at] ?? 0);

  test("Q4_0 puts the first extreme on code 0, clips its opposite and rounds halves up", () => {
    expect(quantise("Q4_0", block(8, -8, 2.5, -2.5)).toString("hex")).toBe(`00bc808f868b${"88".repeat(12)}`);
  });

  test("Q8_0 rounds halves away from zero", () => {
    expect(quantise("Q8_0", block(-127, 2.5, -2.5)).toString("hex")).toBe(`003c8103fd${"00".repeat(29)}`);
  });

  function checkpoint(changes = {}) {
    const folder = temporaryFolder();
    const sizes = { vocab_size: 32, hidden_size: 32, intermediate_size: 32, num_hidden_layers: 1 };
    const heads = { num_attention_heads: 8, num_key_value_heads: 8, tie_word_embeddings: true };
    writeFileSync(
      join(folder, "config.json"),
      JSON.stringify({ ...GEOMETRY, model_type: "llama", ...sizes, ...heads, ...changes }),
    );
    // Every row of a matrix starts with 127 and its own number.
    const rows = Array.from({ length: 32 }, (_, row) => [...block(127, row)]).flat();
    const tensor = (name: string, shape: number[], values: number[]) => ({
      name: `model.${name}.weight`,
      dtype: "F32",
      shape,
      data: new Uint8Array(Float32Array.from(values).buffer),
    });
    const projections = [..."qkvo"].map((name) => `self_attn.${name}`).concat("mlp.gate", "mlp.up", "mlp.down");
    writeTensors(join(folder, "model.safetensors"), [
      ...["embed_tokens", ...projections.map((name) => `layers.0.${name}_proj`)].map((name) =>
        tensor(name, [32, 32], rows),
      ),
      ...["norm", "layers.0.input_layernorm", "layers.0.post_attention_layernorm"].map((name) =>
        tensor(name, [32], [...block()]),
      ),
    ]);
    return folder;
  }

  function rowNumbers(path: string) {
    const blocks = readFileSync(path, "latin1").split("\x00\x3c\x7f").slice(1);
    return blocks.map((rest) => rest.charCodeAt(0));
  }
  const plain = Array.from({ length: 32 }, (_, row) => row);

  test("the halves of each query and key head are interleaved, and no other rows", () => {
    const paired = plain.map((row) => row + ([0, 1, -1, 0][row % 4] as number));
    const expected = [plain, paired, paired, plain, plain, plain, plain, plain].flat();
    expect(rowNumbers(ensureRealGguf(temporaryFolder(), checkpoint(), "Q8_0"))).toEqual(expected);
  });

  test("Q4_0 keeps the tied embedding at Q8_0", () => {
    expect(rowNumbers(ensureRealGguf(temporaryFolder(), checkpoint(), "Q4_0"))).toEqual(plain);
  });

  test.each([
    [{ tie_word_embeddings: false }, "tie_word_embeddings"],
    [{ hidden_size: 256 }, "Q6_K"],
    [{ intermediate_size: 64 }, "gate_proj"],
  ])("refuses %j", (changes, cause) => {
    expect(() => ensureRealGguf(temporaryFolder(), checkpoint(changes), "Q4_0")).toThrow(cause);
  });
});
