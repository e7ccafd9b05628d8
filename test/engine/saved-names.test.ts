// transformers saves some tensors of a model that it built itself under other names than the published ones.
import { expect, it } from "vitest";
import { scratchFolder } from "../support/commands.ts";
import { ask, floatModel, holding, tensorsOf } from "./encoded.ts";

const scratch = scratchFolder();
const denseAmongExperts = (name: string) => name.replace(".mlp.", ".block_sparse_moe.");
const underModel = (name: string) =>
  name
    .replace(/^(?!head\.)/, "model.")
    .replace("embed.", "embed_tokens.")
    .replace("hc_head_", "hc_head.hc_")
    .replace("kv_norm", "norm");

it.for<[string, (name: string) => string]>([
  ["deepseek-v4/plain", underModel],
  ["kimi-linear/plain", denseAmongExperts],
  ["minimax-m3/plain", denseAmongExperts],
])("%s answers the same under the saved names", async ([oracleCase, rename]) => {
  const model = await floatModel(scratch, oracleCase);
  const published = tensorsOf(model);
  expect(published.some(({ name }) => rename(name) !== name)).toBe(true);
  const saved = published.map((tensor) => ({ ...tensor, name: rename(tensor.name) }));
  expect(await ask(holding(model, saved))).toEqual(await ask(model));
});
