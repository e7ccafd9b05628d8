// What differs between Colibrì's containers. published.test.ts has their encodings on every path.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { copyOf, type Tensor, WEIGHTS, withConfig, writeTensors } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, randomIds } from "../support/engines.ts";
import { CODES, container, type Encoded, type Encoder, PUBLISHED } from "./codes.ts";
import {
  ask,
  converted,
  encodeAll,
  expectSameBits,
  floatModel,
  holding,
  open,
  type Pair,
  tensorsOf,
} from "./encoded.ts";

const scratch = scratchFolder();
const isExpert = ({ name }: Tensor) => name.includes(".experts.");
const expertBytes = (model: Checkpoint) => planModel(model, {}, false).expert_bytes;
const joined = (tensors: readonly Tensor[]) => new Uint8Array(Buffer.concat(tensors.map(({ data }) => data)));

describe("merged experts", () => {
  function merge(model: Checkpoint, gateUp: Encoder, down: Encoder): Pair & { apart: Checkpoint } {
    const { stored, decoded } = encodeAll(
      model,
      (tensor) => isExpert(tensor) && (/down/.test(tensor.name) ? down : gateUp),
    );
    const byName = new Map(tensorsOf(stored).map((tensor) => [tensor.name, tensor]));
    const merged = [...byName.values()].flatMap((tensor) => {
      const module = /^(.*\.experts\.\d+)\.gate_proj\.weight$/.exec(tensor.name)?.[1];
      if (!module) return isExpert(tensor) ? [] : [tensor];
      const [codes, scales] = ["", ".qs"].map((ending) =>
        joined(["gate", "up", "down"].map((part) => byName.get(`${module}.${part}_proj.weight${ending}`) as Tensor)),
      ) as [Tensor["data"], Tensor["data"]];
      return [
        { name: `${module}.merged_weight`, dtype: "I8", shape: [codes.length], data: codes },
        { name: `${module}.qs`, dtype: "F32", shape: [scales.length / 4], data: scales },
      ];
    });
    return { stored: holding(model, merged), decoded, apart: stored };
  }

  const [int8, int4, grouped] = [container(CODES.int8), container(CODES.signed), container(CODES.signed, 64)];
  const WIDER = ["hidden_size=136", "moe_intermediate_size=70", "num_hidden_layers=2"];
  it.for<[string, string, Encoder, Encoder, number?]>([
    ["olmoe/odd-sizes", "int8", int8, int8],
    ["qwen3-moe/plain", "int4 by row", int4, int4],
    ["qwen36/plain", "int8", int8, int8],
    ["qwen36/plain", "int4 in groups", grouped, grouped],
    ["qwen36/plain", "int4 with int8 down", grouped, int8],
    ["qwen36/plain", "int4 with int8 down in groups", grouped, container(CODES.int8, 32), 32],
  ])("%s: %s", async ([oracleCase, , gateUp, down, downGroup]) => {
    const pair = merge(await floatModel(scratch, oracleCase, oracleCase.startsWith("qwen") ? WIDER : []), gateUp, down);
    if (downGroup)
      writeFileSync(join(pair.stored.folder, "qwen36_meta.json"), JSON.stringify({ expert_down_gs: downGroup }));
    await expectSameBits(pair, undefined, { cap: 1 });
    expect(expertBytes(pair.stored)).toBe(expertBytes(pair.apart));
    const copy = await converted(pair.stored, "int4");
    expect(await ask(copy)).toEqual(await ask(pair.stored, { quant: "int4" }));
    expect(expertBytes(copy)).toBe(planModel(pair.stored, { quant: "int4" }, false).expert_bytes);
  });

  it("refuses scales that are missing or too few", async () => {
    const { stored } = merge(await floatModel(scratch, "olmoe/odd-sizes"), int8, int8);
    const isVictim = ({ name }: Tensor) => name.endsWith("1.mlp.experts.2.qs");
    const without = tensorsOf(stored).filter((tensor) => !isVictim(tensor));
    await expect(ask(holding(stored, without))).rejects.toThrow(/have the scale tensor .*experts\.2\.qs/);
    const short = { ...(tensorsOf(stored).find(isVictim) as Tensor), shape: [2], data: new Uint8Array(8) };
    await expect(ask(holding(stored, [...without, short]))).rejects.toThrow(/has 2 values, which fits no format/);
  });
});

function addFolder(model: Checkpoint, name: string, tensors: readonly Tensor[], index?: object): Checkpoint {
  const copy = copyOf(model.folder);
  mkdirSync(join(copy, name));
  writeTensors(join(copy, name, "layer-000.safetensors"), tensors);
  if (index) writeFileSync(join(copy, name, "index.json"), JSON.stringify(index));
  return open(copy);
}

it("takes planar experts from their folder once it is complete", async () => {
  const model = await floatModel(scratch, "qwen38/plain", ["hidden_size=150", "moe_intermediate_size=70"]);
  const official = encodeAll(model, (tensor) => isExpert(tensor) && PUBLISHED["fp8 128x128 BF16"]);
  const { stored, decoded } = encodeAll(model, (tensor) => isExpert(tensor) && container(CODES.planar, 64));
  const withIndex = (index: object) =>
    addFolder(official.stored, "experts-int4g64", tensorsOf(stored).filter(isExpert), index);

  const complete = withIndex({ version: 1, complete: true });
  await expectSameBits({ stored: complete, decoded }, undefined, { cap: 1 });
  expect(expertBytes(complete)).toBe(expertBytes(stored));
  expect(await ask(await converted(complete, "int8"))).toEqual(await ask(complete, { quant: "int8" }));

  const partial = withIndex({ version: 1 });
  await expectSameBits({ ...official, stored: partial });
  expect(expertBytes(partial)).toBe(expertBytes(official.stored));
  await expect(ask(withIndex({ version: 2, complete: true }))).rejects.toThrow(/only version 1/);
});

it("takes from the meta file only the keys that config.json lacks", async () => {
  const kinds = ["full_attention", "linear_attention", "linear_attention", "full_attention"];
  const model = await floatModel(scratch, "qwen36/plain", [`layer_types=${JSON.stringify(kinds)}`]);
  const folder = withConfig(model.folder, { layer_types: undefined });
  const meta = join(folder, "qwen36_meta.json");
  writeFileSync(meta, JSON.stringify({ layer_types: kinds, num_experts: 3, rope_theta: 5 }));
  const moved = open(folder);
  expect(await ask(moved)).toEqual(await ask(model));
  expect(moved.inventory.states).toEqual(model.inventory.states);

  writeFileSync(meta, JSON.stringify({ layer_types: ["mamba"] }));
  const message = /qwen36_meta\.json: layer_types = mamba is not implemented/;
  expect(() => open(folder)).toThrow(message);
  await expect(ask(moved)).rejects.toThrow(message);
});

it("reads Kimi K3 without its wrapper's prefix", async () => {
  const model = await floatModel(scratch, "kimi-k3/plain");
  const bare = holding(
    model,
    tensorsOf(model).map((tensor) => ({ ...tensor, name: tensor.name.replace("language_model.", "") })),
  );
  expect(await ask(bare)).toEqual(await ask(model));
  expect(planModel(bare, {}, false).dense_bytes).toBe(planModel(model, {}, false).dense_bytes);
});

it("runs GLM without its indexer, up to a context of index_topk", async () => {
  const model = await floatModel(scratch, "glm/plain", ["index_topk=70"]);
  const bare = holding(
    model,
    tensorsOf(model).filter(({ name }) => !name.includes(".indexer.")),
  );
  const prompt = randomIds(model, 64);
  expect(await answer(bare, { ctx: 70, chunk: 7 }, prompt)).toEqual(await answer(model, { ctx: 70 }, prompt));
  expect([bare, model].map((each) => planModel(each, {}, false).context)).toEqual([70, 512]);

  const message = /context of 71 is past this model's limit of 70: .*no indexer.*index_topk.*--ctx/;
  expect(() => planModel(bare, { ctx: 71 }, false)).toThrow(message);
  await expect(answer(bare, { ctx: 71 }, prompt)).rejects.toThrow(message);
});

describe("Inkling", () => {
  const MODULES = {
    wq_du: "q_proj",
    wk_dv: "k_proj",
    wv_dv: "v_proj",
    wr_du: "r_proj",
    wo_ud: "o_proj",
    attn: "self_attn",
    attn_norm: "input_layernorm",
    mlp_norm: "post_attention_layernorm",
    embed: "embed_tokens",
    bias: "e_score_correction_bias",
    w2_md: "down_proj",
    w2_weight: "down_proj",
    shared_w2_weight: "down_proj",
  };

  /** Every other row, from `first`, of each matrix in the tensor. */
  function alternateRows(data: Uint8Array, rows: number, matrices: number, firsts: number[]): Tensor["data"] {
    const width = data.length / rows / matrices;
    const picked = [];
    for (let start = 0; start < matrices * rows; start += rows) {
      for (const first of firsts) {
        for (let row = start + first; row < start + rows; row += 2)
          picked.push(data.subarray(row * width, (row + 1) * width));
      }
    }
    return new Uint8Array(Buffer.concat(picked));
  }

  /** The container's tensors for one published tensor, whose codes and scales have a row for each of its rows. */
  function rearrange({ stored, decoded: { name, shape } }: Encoded): Tensor[] {
    const words = name
      .replace("model.llm.unembed", "lm_head")
      .replace(".llm", "")
      .replace("sconv.", "sconv.conv1d.")
      .split(".");
    const spelt = words.map((word) => MODULES[word as keyof typeof MODULES] ?? word).join(".");
    const rows = shape.at(-2) as number;
    const pieces: [string, number[]][] = /\.w13_weight/.test(name)
      ? [["gate_up_proj", [0, 1]]]
      : [
          ["gate_proj", [0]],
          ["up_proj", [1]],
        ];
    return stored.flatMap((tensor, index) => {
      const ending = index ? ".qs" : "";
      if (!name.includes("w13")) return [{ ...tensor, name: spelt + ending }];
      return pieces.map(([piece, firsts]) => ({
        name: spelt.replace(/\w*w13\w*/, piece) + ending,
        dtype: tensor.dtype,
        shape: tensor.shape.map((size, axis) =>
          axis === Math.max(0, tensor.shape.length - 2) ? (size * firsts.length) / 2 : size,
        ),
        data: alternateRows(tensor.data, rows, shape.length > 2 ? (shape[0] as number) : 1, firsts),
      }));
    });
  }

  it("reads fused experts under other names, an empty shard and the dense folder", async () => {
    const model = await floatModel(scratch, "inkling/plain");
    const plain = (tensor: Tensor): Encoded => ({ stored: [tensor], decoded: tensor });
    const base = tensorsOf(model).map((tensor) => (isExpert(tensor) ? container(CODES.offset) : plain)(tensor));
    const { folder } = holding(model, base.flatMap(rearrange));
    renameSync(join(folder, WEIGHTS), join(folder, "out-00001.safetensors"));
    writeFileSync(join(folder, "out-00002.safetensors"), "");
    await expectSameBits(
      {
        stored: open(folder),
        decoded: holding(
          model,
          base.map(({ decoded }) => decoded),
        ),
      },
      undefined,
      { cap: 2 },
    );
    expect(expertBytes(open(folder))).toBeLessThan(expertBytes(model) / 5);

    const isDense = ({ name }: Tensor) => /attn\.w|w13_dn|w2_md|shared_w|embed\.weight/.test(name);
    const dense = base.map((both) =>
      isDense(both.decoded)
        ? (/embed/.test(both.decoded.name) ? container(CODES.int8) : container(CODES.offset, 64))(both.decoded)
        : both,
    );
    const stored = addFolder(
      open(folder),
      "dense-int4g64",
      dense.filter(({ decoded }) => isDense(decoded)).flatMap(rearrange),
    );
    await expectSameBits({
      stored,
      decoded: holding(
        model,
        dense.map(({ decoded }) => decoded),
      ),
    });
  });
});

describe("the colibri.fmt stamp", () => {
  const NAME = "model.layers.0.self_attn.o_proj.weight";
  async function stamped(encode: Encoder, format: string): Promise<Pair> {
    const pair = encodeAll(await floatModel(scratch, "olmoe/odd-sizes"), ({ name }) => name === NAME && encode);
    const path = join(pair.stored.folder, WEIGHTS);
    const file = readFileSync(path);
    const metadata = Buffer.from(
      `{"__metadata__":${JSON.stringify({ "colibri.fmt": JSON.stringify({ [NAME]: format }) })},`,
    );
    file.writeBigUInt64LE(file.readBigUInt64LE() + BigInt(metadata.length - 1));
    writeFileSync(path, Buffer.concat([file.subarray(0, 8), metadata, file.subarray(9)]));
    return pair;
  }

  it.for([
    ["int4-grouped", container(CODES.offset, 32)],
    ["fp8-e4m3-b128", container(CODES.e4m3, 128, 128)],
  ] as const)("agrees with %s", async ([format, encode]) => {
    const pair = await stamped(encode, format);
    await expectSameBits(pair);
    expect(await ask(await converted(pair.stored, "int8"))).toEqual(await ask(pair.stored, { quant: "int8" }));
  });

  it.for([
    ["int4-row", /calls tensor .* int4-row, which its size and scales contradict/],
    ["int4-rans256-g0", /stored as int4-rans256-g0, which is not implemented/],
  ] as const)("refuses int8 stamped %s", async ([format, message]) => {
    await expect(ask((await stamped(container(CODES.int8), format)).stored)).rejects.toThrow(message);
  });
});
