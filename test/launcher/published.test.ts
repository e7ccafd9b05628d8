// The planner on full-size geometries, which hold only keys of the published configs.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();

// Counted by transformers on the text model. It has no class for the last two, whose figures are the publishers'.
const PARAMETERS = [
  ["glm", 743_377_000_704, 0.001],
  ["glm53", 313_326_799_870, 0.001],
  ["kimi-linear", 49_122_675_072, 0.001],
  ["olmoe", 6_919_161_856, 0.001],
  ["qwen3-moe", 30_532_122_624, 0.001],
  ["qwen36", 34_660_610_688, 0.001],
  ["qwen38", 176_943_899_520, 0.001],
  ["deepseek-v4", 284_332_230_231, 0.001],
  ["inkling", 263_655_189_034, 0.001],
  ["minimax-m3", 426_174_565_632, 0.001],
  ["kimi-k3", 2.8e12, 0.03],
  ["deepseek-v41", 748e9, 0.03],
];

function plan(id, settings = {}, textConfig = undefined) {
  const folder = join(scratch, id);
  mkdirSync(folder, { recursive: true });
  const config = JSON.parse(readFileSync(join(ROOT, "bench/geometries", `${id}.json`), "utf8"));
  if (textConfig) Object.assign(config.text_config, textConfig);
  writeFileSync(join(folder, "config.json"), JSON.stringify(config));
  return planModel(openCheckpoint(families, folder), settings, false);
}

test.each(PARAMETERS)("%s has its published size, with state and experts", (id, parameters, tolerance) => {
  const planned = plan(id);
  expect(planned.family).toBe(id);
  expect(Math.abs(planned.params_total / parameters - 1)).toBeLessThan(tolerance);
  expect(planned.state_bytes).toBeGreaterThan(0);
  expect(planned.experts).toBeGreaterThan(0);
  expect(planned.context).toBeLessThanOrEqual(8192);
});

test("latent attention keeps 576 values a token a layer, and keys only in the 21 layers with an indexer", () => {
  expect(plan("glm", { ctx: 1000, exact: true }).state_bytes).toBe(1000 * 4 * (78 * 576 + 21 * 128));
});

test("synth's --set reaches the text model of a multimodal config, and refuses a spelling that would be ignored", async () => {
  const small = ["num_experts=8", "vocab_size=64", "hidden_size=32", "moe_intermediate_size=16"];
  const options = { config: join(ROOT, "bench/geometries/qwen36.json"), out: join(scratch, "cut"), layers: 1 };
  await expect(synthesise(families, { ...options, set: [...small, "num_local_experts=9"] })).rejects.toThrow(
    /num_local_experts/,
  );
  await synthesise(families, { ...options, set: small });
  expect(planModel(openCheckpoint(families, options.out), {}, false).experts).toBe(8);
});

test("recurrent layers don't grow with the context", () => {
  const growth = plan("qwen36", { ctx: 2048 }).state_bytes - plan("qwen36", { ctx: 1024 }).state_bytes;
  expect(growth).toBe(1024 * 10 * 2 * 2 * 256 * 2);
});

test("an empty list of sliding layers means none, not the default pattern", () => {
  expect(plan("inkling", {}, { local_layer_ids: [] }).state_bytes).toBeGreaterThan(
    plan("inkling", {}, { local_layer_ids: null }).state_bytes,
  );
});

test("n-gram layers out of order are refused, since their order deals out the primes", () => {
  expect(plan("qwen38", {}, { ple_layer_ids: [2, 5] }).table_bytes).toBeGreaterThan(plan("qwen38").table_bytes);
  expect(() => plan("qwen38", {}, { ple_layer_ids: [5, 2] })).toThrow(/ascending/);
});
