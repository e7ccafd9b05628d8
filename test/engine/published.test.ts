import { rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { copyOf, type Tensor, WEIGHTS, withConfig } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { host, isasOf, logitsOf, makeModel, serve, submitFrame } from "../support/engines.ts";
import { bytesOf, CODES, container, encoder, PUBLISHED } from "./codes.ts";
import { ask, converted, encodeAll, expectSameBits, floatModel, holding, open, tensorsOf } from "./encoded.ts";

const scratch = scratchFolder();
const [fp8, fp4] = [PUBLISHED["fp8 128x128 F32"], PUBLISHED["mxfp4 packed"]];
const FORMATS = Object.entries({
  ...PUBLISHED,
  "int8-row": container(CODES.int8),
  "int4-row": container(CODES.offset),
  "int4 g64": container(CODES.offset, 64),
  "int4 g16": container(CODES.offset, 16),
});
const isMatrix = ({ shape }: Tensor) => shape.length > 1;
const isExpert = ({ name }: Tensor) => name.includes(".experts.");
const weightBytes = (model: Checkpoint, quant?: "int4") => {
  const { dense_bytes, expert_bytes } = planModel(model, quant ? { quant } : {}, false);
  return { dense_bytes, expert_bytes };
};

let olmoe: Checkpoint;
let isas: string[];
beforeAll(async () => {
  olmoe = await floatModel(scratch, "olmoe/odd-sizes");
  isas = await isasOf(olmoe.family);
});

const everyIsa = () => isas;
const oneIsa = (index: number) => [isas[index % isas.length] as string];

// Vectors and routers are encoded too, but for single values, whose size would fit both int4 and int8.
describe.each([
  ["granitemoe/odd-sizes", "stacked experts over several blocks", everyIsa, []],
  [
    "glm/plain",
    "dense layers, shared experts and a latent projection",
    oneIsa,
    ["kv_lora_rank=530", "num_hidden_layers=2"],
  ],
  ["inkling/plain", "alternating rows and a cut head", oneIsa, []],
] as const)("%s: %s", (oracleCase, _, chooseIsas, set) => {
  let model: Checkpoint;
  beforeAll(async () => {
    model = await floatModel(scratch, oracleCase, [...set]);
  });

  it.for(FORMATS.map(([name, encode], index) => ({ name, encode, index })))("$name", async ({ encode, index }) => {
    const pair = encodeAll(model, ({ shape }) => shape.at(-1) !== 1 && encode);
    for (const isa of chooseIsas(index)) await expectSameBits(pair, isa, { cap: 1, chunk: 7, threads: 2 });
  });
});

it.for(families.map(({ id }) => id))("%s reads a mix of the published formats", async (id) => {
  const encoders = Object.values(PUBLISHED);
  const model = await floatModel(scratch, `${id}/plain`);
  await expectSameBits(
    encodeAll(model, (tensor, index) => isMatrix(tensor) && (encoders[index % encoders.length] ?? false)),
  );
});

describe("MXFP4 without --exact", () => {
  // Rounding activations to int8 costs about 0.5% a product. The model is dense, so no route can flip.
  it("stays near the exact logits, on every instruction set", async () => {
    const { stored } = encodeAll(await floatModel(scratch, "llama/odd-sizes"), (tensor) => isMatrix(tensor) && fp4);
    const exact = logitsOf(await ask(stored, { exact: true }));
    for (const isa of isas) {
      const fast = await ask(stored, { isa });
      const errors = logitsOf(fast).map((logit, id) => logit - exact[id]);
      expect(Math.hypot(...errors) / Math.hypot(...exact), isa).toBeLessThan(0.05);
      expect(await ask(stored, { isa, chunk: 1, threads: 3 }), isa).toEqual(fast);
    }
  });

  it("gives the same bits whichever expert of a mixed layer comes first", async () => {
    const { stored } = encodeAll(olmoe, ({ name }) => /experts\.\d*[02468]\./.test(name) && fp4);
    expect(await ask(stored, { cap: 1, chunk: 3 })).toEqual(await ask(stored));
  });
});

describe("tables on disk", () => {
  const isTable = ({ name }: Tensor) => name.includes("ngram_embedding");
  let model: Checkpoint;
  beforeAll(async () => {
    model = await floatModel(scratch, "qwen38/plain", ["ple_embed_dim=333"]);
  });

  it.for([...Object.entries(PUBLISHED), ["int8-row", container(CODES.int8)] as const])("%s", async ([, encode]) => {
    await expectSameBits(encodeAll(model, (tensor) => isTable(tensor) && encode));
  });

  it("reads parts that share one scale", async () => {
    const whole = Number.POSITIVE_INFINITY;
    const encode = encoder({
      code: CODES.e4m3,
      dtype: "F8_E4M3",
      block: [whole, whole],
      scaleType: "F32",
      names: (name) => [name, "own"],
    });
    const scale = 0.01;
    const { stored, decoded } = encodeAll(
      model,
      (tensor) =>
        isTable(tensor) &&
        ((part) => {
          const codes = encode(part).stored[0] as Tensor;
          const values = Float32Array.from(codes.data, (code) => CODES.e4m3.value(code) * Math.fround(scale));
          const shared = {
            name: part.name.replace("shard_0.weight", "weight_scale"),
            dtype: "F32",
            shape: [1],
            data: bytesOf(Float32Array.of(scale)),
          };
          return {
            stored: shared.name === part.name ? [codes] : [codes, shared],
            decoded: { ...part, data: bytesOf(values) },
          };
        }),
    );
    await expectSameBits({ stored, decoded });
  });
});

describe("--quant and convert", () => {
  it("mixes formats from tensor to tensor", async () => {
    const pair = encodeAll(olmoe, (_, index) => FORMATS[index % (FORMATS.length + 2)]?.[1] ?? false);
    await expectSameBits(pair, undefined, { cap: 2 });
    const expected = await ask(pair.stored, { quant: "int4" });
    expect(await ask(pair.stored, { quant: "int4", cap: 1, chunk: 3 })).toEqual(expected);
    expect(await ask(await converted(pair.stored, "int4"))).toEqual(expected);
  });

  it.for([
    [fp4, "int4"],
    [fp4, "int8"],
    [container(CODES.offset, 64), "int4"],
    [fp8, "int8"],
  ] as const)("leaves codes that are narrow enough: %#", async ([encode, quant]) => {
    const { stored, decoded } = encodeAll(olmoe, (tensor) => isMatrix(tensor) && encode);
    const copy = await converted(stored, quant);
    const byName = (model: Checkpoint) =>
      tensorsOf(model)
        .map(({ name, data }) => `${name} ${Buffer.from(data).toString("base64")}`)
        .sort();
    expect(byName(copy)).toEqual(byName(stored));
    await expectSameBits({ stored, decoded }, undefined, { quant });
    await expectSameBits({ stored: copy, decoded });
  });

  it("takes FP8 to int4 as it does the same floats", async () => {
    const { stored, decoded } = encodeAll(olmoe, (tensor) => tensor.name.endsWith("proj.weight") && fp8);
    const expected = await ask(decoded, { quant: "int4" });
    expect(await ask(stored, { quant: "int4", cap: 2 })).toEqual(expected);
    expect(await ask(await converted(stored, "int4"))).toEqual(expected);
    expect(weightBytes(stored, "int4")).toEqual(weightBytes(decoded, "int4"));
  });
});

describe("plans and synthetic checkpoints", () => {
  it.for([
    ["olmoe/odd-sizes", "fp8", "experts.0.up_proj.weight_scale_inv"],
    ["olmoe/odd-sizes", "mxfp4", "experts.0.up_proj.weight_packed"],
    ["granitemoe/odd-sizes", "fp8", "input_linear.weight_scale_inv"],
    ["glm/plain", "fp8", "kv_b_proj.weight_scale_inv"],
  ] as const)("%s in %s runs, and config.json alone gives its bytes", async ([oracleCase, format, tensor]) => {
    const model = await makeModel(scratch, join(host.oracles, oracleCase), { format });
    expect(tensorsOf(model).some(({ name }) => name.endsWith(tensor))).toBe(true);
    expect((await ask(model)).ids.length).toBeGreaterThan(0);
    const bare = copyOf(model.folder);
    rmSync(join(bare, WEIGHTS));
    expect(weightBytes(open(bare))).toEqual(weightBytes(model));
  });

  // 10 experts, each two matrices of 37 x 150 and one of 150 x 37, whose rows are padded to 160 and 64 columns.
  it.for([
    [fp8, 160 + 2 * 4, 64 + 4],
    [PUBLISHED["fp8 32x32 e8m0"], 160 + 5, 64 + 2],
    [fp4, 80 + 5, 32 + 2],
    [container(CODES.int8), 160 + 4, 64 + 4],
    [container(CODES.offset, 64), 80 + 3 * 4, 32 + 4],
  ] as const)("counts codes and scales: %#", ([encode, gateRow, downRow]) => {
    const { stored } = encodeAll(olmoe, (tensor) => isExpert(tensor) && encode);
    expect(weightBytes(stored).expert_bytes).toBe(10 * (2 * 37 * gateRow + 150 * downRow));
  });
});

describe("refusals", () => {
  const NAME = "model.layers.0.self_attn.o_proj.weight";
  type Change = (codes: Tensor, scales: Tensor) => Tensor[];
  function damaged(encode: typeof fp8, change: Change): Checkpoint {
    const tensors = tensorsOf(olmoe).flatMap((tensor) =>
      tensor.name === NAME ? change(...(encode(tensor).stored as [Tensor, Tensor])) : tensor,
    );
    return holding(olmoe, tensors);
  }
  const zeros = (tensor: Tensor, dtype: string, width: number, ...shape: number[]): Tensor => ({
    ...tensor,
    dtype,
    shape,
    data: new Uint8Array(shape.reduce((a, b) => a * b, width)),
  });

  it.for<[string, typeof fp8, Change, RegExp]>([
    ["no scales", fp8, (codes) => [codes], /o_proj.weight has dtype F8_E4M3, but its scale tensor is missing/],
    ["another grid", fp8, (codes, scales) => [codes, zeros(scales, "F32", 4, 3, 3)], /scale_inv has shape \[3, 3\]/],
    ["integer scales", fp8, (codes, scales) => [codes, { ...scales, dtype: "I32" }], /scale_inv has dtype I32/],
    ["e5m2", fp8, (codes, scales) => [{ ...codes, dtype: "F8_E5M2" }, scales], /F8_E5M2, which is not implemented/],
    [
      "scales on floats",
      fp8,
      (codes, scales) => [zeros(codes, "BF16", 2, 150, 150), scales],
      /no block reads.*scale_inv/,
    ],
    [
      "groups of 16",
      fp4,
      (codes, scales) => [codes, zeros(scales, "U8", 1, 150, 10)],
      /weight_scale has shape \[150, 10\]/,
    ],
    ["e4m3 scales", fp4, (codes, scales) => [codes, { ...scales, dtype: "F8_E4M3" }], /weight_scale has dtype F8_E4M3/],
    [
      "short rows",
      fp4,
      (codes, scales) => [zeros(codes, "U8", 1, 150, 74), scales],
      /weight_packed has shape \[150, 74\]/,
    ],
    [
      "a short .qs",
      container(CODES.int8),
      (codes, scales) => [codes, zeros(scales, "F32", 4, 149)],
      /149 values, which fits no/,
    ],
    ["int2", container(CODES.int8), (codes, scales) => [zeros(codes, "U8", 1, 150 * 38), scales], /stored as int2-row/],
    [
      "int3",
      container(CODES.int8, 64),
      (codes, scales) => [zeros(codes, "U8", 1, 450 * 24), scales],
      /stored as int3-g64/,
    ],
    [
      "a lattice",
      container(CODES.int8),
      (codes, scales) => [zeros(codes, "U8", 1, 150 * 98), zeros(scales, "F32", 4, 1)],
      /e8-iq3-lattice/,
    ],
  ])("%s", async ([, encode, change, message]) => {
    await expect(ask(damaged(encode, change))).rejects.toThrow(message);
  });

  it.for<[string, typeof fp8, 0 | 1, number]>([
    ["an FP8 code", fp8, 0, 0x7f],
    ["a negative FP8 code", fp8, 0, 0xff],
    ["an e8m0 scale", fp4, 1, 0xff],
  ])("%s that is NaN reaches the logits", async ([, encode, which, byte]) => {
    const model = damaged(encode, (...pair) => {
      pair[which].data[77] = byte;
      return pair;
    });
    for (const isa of isas)
      expect(await serve(model, { isa }, (served) => served.ask(submitFrame([1, 2]))), isa).toMatch(
        /^ERROR .*not finite/,
      );
  });

  it.for([
    [{ quant_method: "awq" }, "quant_method = awq"],
    [{ quant_method: "gptq" }, "quant_method = gptq"],
    [{ quant_method: "fp8", fmt: "e5m2" }, "fmt = e5m2"],
    [{ quant_method: "compressed-tensors", format: "nvfp4-pack-quantized" }, "format = nvfp4-pack-quantized"],
  ] as const)("launcher and engine refuse %o", async ([settings, named]) => {
    const folder = withConfig(olmoe.folder, { quantization_config: settings });
    expect(() => open(folder)).toThrow(`${named} is not implemented`);
    await expect(ask({ ...olmoe, folder })).rejects.toThrow(`${named} is not implemented`);
  });

  it("refuses another block size", () => {
    const folder = withConfig(olmoe.folder, {
      quantization_config: { quant_method: "fp8", weight_block_size: [96, 96] },
    });
    expect(() => open(folder)).toThrow("weight_block_size = [96,96] is not implemented");
  });
});
