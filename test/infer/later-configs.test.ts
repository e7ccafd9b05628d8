// A descriptor meets configs that set what the one it was inferred from did not.
import { join } from "node:path";
import { expect, test } from "vitest";
import { descriptorText } from "../../codegen/infer/descriptor.ts";
import { draftOf } from "../../codegen/infer/draft.ts";
import { readShapes } from "../../codegen/infer/tensors.ts";
import { TERMS } from "../../codegen/infer/terms.ts";
import { evaluateTrial } from "../../codegen/infer/trial.ts";
import { describeConfig } from "../../launcher/model/checkpoint.ts";
import { JsonConfig } from "../../launcher/model/config-reader.ts";
import { ROOT } from "../support/commands.ts";
import { CASES, configOf } from "./checkpoints.ts";

/** Answers how the descriptor reads the sample with some keys changed. */
async function inferredFrom(name: string, change = (config) => config) {
  const sample = change(configOf(join(CASES, name)));
  const identity = { id: "quokka", modelType: name, defaultModel: "quokka" };
  const text = descriptorText(draftOf(sample, readShapes(join(CASES, name))), identity, { choices: new Map() });
  const { entry } = await evaluateTrial(ROOT, "quokka", text);
  return (keys: object) => {
    const reader = new JsonConfig("config.json", { ...sample, ...keys });
    describeConfig(entry, reader, () => false);
    return reader;
  };
}

test("a setting that the sample lacked is refused by name, unless it changes nothing", async () => {
  const read = await inferredFrom("mixtral", ({ sliding_window, hidden_act, ...rest }) => rest);
  const terms = "window clip scoreCap logitCap embeddingScale attentionScale branchScale logitScale routedScale limit";
  const keys = [...terms.split(" ").flatMap((term) => TERMS[term].keys), "n_group", "rotary_dim", "scoring_func"];
  for (const key of [...keys, "hidden_act"]) expect(() => read({ [key]: 4 })).toThrow(`${key} = 4 is not implemented`);
  read({ sliding_window: null, n_group: 1, logit_scale: 1, scoring_func: "softmax", hidden_act: "silu" });
});

test("a key that is read takes any value, but no switch or list that would overrule it", async () => {
  const read = await inferredFrom("mixtral");
  expect(read({ sliding_window: 4 }).used).toContain("sliding_window");
  expect(() => read({ sliding_window: 4, use_sliding_window: false })).toThrow("use_sliding_window");
  expect(() => read({ layer_types: ["full_attention"] })).toThrow("layer_types");
});

test("a window that is switched off may have any size", async () => {
  const read = await inferredFrom("qwen2_moe");
  read({ sliding_window: 32768 });
  expect(() => read({ use_sliding_window: true })).toThrow("use_sliding_window");
});

test("constants of the activation may be spelt out, but not changed, and one rope may not become two", async () => {
  const read = await inferredFrom("gpt_oss", (config) => ({ ...config, swiglu_alpha: 1.702 }));
  read({ swiglu_limit: 7 });
  expect(() => read({ swiglu_limit: 5 })).toThrow("swiglu_limit");
  expect(() => read({ rope_parameters: { full_attention: { rope_theta: 5 } } })).toThrow("full_attention.rope_theta");
});

test("what the sample left to a default is read or pinned", async () => {
  const read = await inferredFrom("ernie4_5_moe", ({ tie_word_embeddings, ...rest }) => ({
    ...rest,
    nope_interval: rest.num_attention_heads,
  }));
  expect(() => read({ tie_word_embeddings: false })).toThrow("tie_word_embeddings");
  expect(() => read({ nope_interval: 7 })).toThrow("nope_interval");
});
