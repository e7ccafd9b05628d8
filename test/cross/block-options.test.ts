// The blocks' options that no shipped case turns on, against what transformers computes with them.
// To record a case again, run `coli-gen oracle record CASE` in a workspace set up as this one is.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { withConfig, withTensors } from "../support/checkpoints.ts";
import { coli, coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { MPI_ENVIRONMENT } from "../support/mpi.ts";
import { put, read, smallWorkspace } from "../support/workspace.ts";

const FOLDER = "test/cross/block-options";
const CASES = join(ROOT, FOLDER, "cases");
const scratch = scratchFolder();
let root: string;

beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama", "olmoe", "glm"]);
  const descriptors = read(ROOT, `${FOLDER}/descriptors.ts`);
  put(root, "families/shared/foreign.ts", descriptors);
  for (const [, name] of descriptors.matchAll(/^export const (\w+)/gm))
    put(root, `families/${name.replaceAll("_", "-")}.ts`, `export { ${name} as default } from "./shared/foreign.ts";`);
  const { status, stderr } = await coli(["build"], { root });
  expect(status, stderr).toBe(0);
});

let made = 0;
async function synth(name, ...flags) {
  const out = join(scratch, `model-${made++}`);
  await json(
    coliGen(["synth", "--config", join(CASES, name, "config.json"), "--out", out, ...flags, "--json"], { root }),
  );
  return out;
}

async function run(model, flags = [], tokens = 140) {
  const ids = Array.from({ length: tokens }, (_, at) => (at * at + 3 * at) % 67);
  const args = ["--model", model, "--ids", ids, "--max-tokens", 4, "--ignore-eos", "--logits", "--json", ...flags];
  return await json(coli(["run", ...args], { root, env: MPI_ENVIRONMENT }));
}

async function answer(model, flags, tokens?) {
  const { ids, last_logits } = await run(model, flags, tokens);
  expect(last_logits).toHaveLength(67);
  return { ids, last_logits };
}

test.for([{}, { COLI_ISA: "portable" }])("every case is token-exact with %o", async (env) => {
  const cases = readdirSync(CASES).map((name) => join(CASES, name));
  const { status, stdout, stderr } = await coli(["verify", ...cases], { root, env });
  expect(status, stdout + stderr).toBe(0);
  expect(stdout.match(/^ok /gm)).toHaveLength(cases.length);
});

test.for(["cohere2_moe", "ernie4_5_moe", "gemma2", "gpt_oss", "lfm2_moe", "phimoe"])(
  "%s gives the same bits whatever the threads, chunk and cap",
  async (name) => {
    const model = await synth(name);
    const whole = await answer(model, ["--threads", 1]);
    expect(await answer(model, ["--threads", 3, "--chunk", 7, "--cap", 1])).toEqual(whole);
  },
);

test("experts with biases give the same bits on other ranks", async () => {
  const model = await synth("gpt_oss");
  expect(await answer(model, ["--ranks", 3, "--cap", 1])).toEqual(await answer(model, []));
});

test.for(["gpt_oss", "phi3"])("%s runs the same once converted, in the memory that was planned", async (name) => {
  const model = await synth(name);
  const out = `${model}-int4`;
  await json(coli(["convert", "--model", model, "--out", out, "--quant", "int4", "--json"], { root }));
  const converted = await run(out);
  expect(converted.last_logits).toEqual((await run(model, ["--quant", "int4"])).last_logits);
  const plan = await json(coli(["plan", "--model", model, "--quant", "int4", "--json"], { root }));
  const { dense_bytes, expert_bytes } = plan;
  expect(await json(coli(["plan", "--model", out, "--json"], { root }))).toMatchObject({ dense_bytes, expert_bytes });
  expect(converted.stats.state_bytes).toBe(plan.state_bytes);
});

function turned(tensor) {
  if (!/experts\.(gate_up|down)_proj$/.test(tensor.name)) return tensor;
  const [count, columns, rows] = tensor.shape;
  const from = new Uint16Array(tensor.data.buffer);
  const to = from.map((_, at) => {
    const within = at % (rows * columns);
    return from[at - within + (within % columns) * rows + Math.floor(within / columns)];
  });
  return { ...tensor, shape: [count, rows, columns], data: new Uint8Array(to.buffer) };
}

test("transposed experts of several bands are the matrices that they stand for", async () => {
  const sizes = ["hidden_size=2001", "intermediate_size=2203", "num_local_experts=2", "num_experts_per_tok=2"];
  const model = await synth("gpt_oss", "--layers", 1, ...sizes.flatMap((size) => ["--set", size]));
  const usual = withConfig(
    withTensors(model, (tensors) => tensors.map(turned)),
    { rows_first: true },
  );
  for (const flags of [[], ["--quant", "int8", "--cap", 1]])
    expect(await answer(model, flags, 3)).toEqual(await answer(usual, flags, 3));
  const plans = [model, usual].map((each) =>
    json(coli(["plan", "--model", each, "--quant", "int4", "--json"], { root })),
  );
  const [first, second] = await Promise.all(plans);
  expect(first.expert_bytes).toBe(second.expert_bytes);
});

test("what isn't implemented is refused by name", async () => {
  const asCodes = (tensor) =>
    tensor.name.endsWith("experts.down_proj")
      ? { ...tensor, dtype: "F8_E4M3", data: tensor.data.slice(tensor.data.length / 2) }
      : tensor;
  const codes = withTensors(await synth("gpt_oss"), (tensors) => tensors.map(asCodes));
  const dynamic = withConfig(await synth("hunyuan_v1_moe"), { rope_parameters: { rope_type: "dynamic", factor: 2 } });
  const refused = (model) => refusal(coli(["run", "--model", model, "--ids", "1,2"], { root }));
  expect(await refused(codes)).toMatch(/down_proj is transposed and has dtype F8_E4M3/);
  expect(await refused(dynamic)).toMatch(/dynamic is implemented only with an alpha/);
});
