import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ts } from "ts-morph";
import { expect, test } from "vitest";
import { type Choices, doubt } from "../../codegen/infer/code.ts";
import { descriptorText } from "../../codegen/infer/descriptor.ts";
import { draftOf } from "../../codegen/infer/draft.ts";
import { commentsOf, decisionsOf, readings } from "../../codegen/infer/report.ts";
import { search } from "../../codegen/infer/search.ts";
import { readShapes } from "../../codegen/infer/tensors.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import { describeConfig, familyOf } from "../../launcher/model/checkpoint.ts";
import { JsonConfig } from "../../launcher/model/config-reader.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { ROOT, scratchFolder } from "../support/commands.ts";
import { CASES, configOf, withKeysRenamed } from "./checkpoints.ts";

const scratch = scratchFolder();

function inferred(config, shapes) {
  const draft = draftOf(config, shapes);
  const guesses = decisionsOf(draft, undefined);
  const identity = { id: "quokka", modelType: "quokka", defaultModel: "quokka" };
  const text = descriptorText(draft, identity, { choices: new Map(), comments: commentsOf(guesses) });
  const { keys, pinned } = readings(draft, new Map());
  return { ...draft, guesses, text, pinned, keys: Object.fromEntries(keys.map(({ field, key }) => [field, key])) };
}

function ofCase(name, change = (config) => config, extra = {}) {
  const shapes = new Map([...readShapes(join(CASES, name)), ...Object.entries<number[]>(extra)]);
  return inferred(change(configOf(join(CASES, name))), shapes);
}

function published(id) {
  const config = JSON.parse(readFileSync(join(ROOT, `bench/geometries/${id}.json`), "utf8"));
  const reader = new JsonConfig(id, config);
  const { inventory } = describeConfig(familyOf(families, reader), reader, () => false);
  return inferred(config, new Map([...inventory.everyWeight()].map(({ view }) => [view.name, view.shape])));
}

test.each(["llama", "olmoe", "granitemoe", "qwen3-moe", "qwen36", "glm", "kimi-linear", "minimax-m3"])(
  "the published geometry of %s is placed whole, with a key behind every size",
  (id) => {
    const { unplaced, guesses } = published(id);
    expect(unplaced).toEqual([]);
    expect(guesses.filter((guess) => /no key|none has/.test(guess.chosen))).toEqual([]);
  },
);

test("a mechanism without a matcher is named, with its tensors", () => {
  const extra = { "model.layers.1.mixer.A_log": [8, 4], "model.layers.1.mixer.x_proj.weight": [12, 8] };
  expect(ofCase("mixtral", undefined, extra).unplaced).toEqual([
    {
      mechanism: "a state-space mixer, at model.layers.N.mixer",
      tensors: ["model.layers.N.mixer.A_log [8, 4]", "model.layers.N.mixer.x_proj.weight [12, 8]"],
    },
  ]);
  expect(published("deepseek-v4").unplaced.length).toBeGreaterThan(0);
});

test("keys are found by their words, and then by their value alone", () => {
  const names = { hidden_size: "model_width", num_local_experts: "n_moe", intermediate_size: "zork", vocab_size: "v" };
  expect(ofCase("mixtral", withKeysRenamed(names)).keys).toMatchObject({
    hidden: "model_width",
    experts: "n_moe",
    expertInner: "zork",
    vocabulary: "v",
  });
});

test("two nameless keys with one value make a guess, with a comment", () => {
  const { text } = ofCase("mixtral", ({ intermediate_size, ...config }) => ({
    ...config,
    zork: intermediate_size,
    frob: intermediate_size,
  }));
  expect(text).toContain("// Guess at the key of expertInner: zork, though frob has the same value.");
});

test("the kinds of layers follow the config's rule", () => {
  expect(ofCase("deepseek_v3").text).toContain("when: layer.ge(c.firstKDenseReplace)");
  expect(ofCase("lfm2_moe").text).toContain('c.layerTypes.is("full_attention"');
});

test("towers and draft heads are unused, and unread settings are pinned, but no unread size", () => {
  const extra = { "model.visual.blocks.0.attn.qkv.weight": [4, 4], "mtp.layers.0.norm.weight": [32] };
  const { unused, pinned } = ofCase("mixtral", (c) => ({ ...c, use_magic: false, spare_size: 77 }), extra);
  expect(unused).toEqual(["model.visual.*", "mtp.*"]);
  expect(pinned).toEqual({
    hidden_act: ["silu", "swish"],
    use_magic: false,
    norm_topk_prob: true,
    scoring_func: "softmax",
    use_sliding_window: true,
    layer_types: null,
  });
});

test.each(["fp8", "mxfp4"] as const)("%s tensors have the shapes of floats", async (format) => {
  const config = join(ROOT, "families/oracle/olmoe/plain/config.json");
  const [plain, packed] = [join(scratch, `plain-${format}`), join(scratch, format)];
  await synthesise(families, { config, out: plain });
  await synthesise(families, { config, out: packed, format });
  expect(readShapes(packed)).toEqual(readShapes(plain));
});

test("a checkpoint's strings stay strings", () => {
  const awkward = `a"b'\`\${c}\\\n\u2028*/`;
  const config = (c) => ({ ...c, [awkward]: true, mode: awkward });
  const { text, unused } = ofCase("mixtral", config, { [`vision${awkward}.weight`]: [1] });
  const file = ts.createSourceFile("quokka.ts", text, ts.ScriptTarget.Latest);
  const strings: string[] = [];
  const visit = (node) => void (ts.isStringLiteral(node) ? strings.push(node.text) : node.forEachChild(visit));
  visit(file);
  expect(file.parseDiagnostics).toEqual([]);
  expect(unused).toEqual([`vision${awkward}.*`]);
  expect(strings).toContain(unused[0]);
});

test("the search mends several mistakes, and reports the doubt that the case can't tell", async () => {
  const candidates = ["0", "1", "2"].map((code) => ({ code, says: code }));
  const model = ["a", "b", "c", "free"].map((about) => doubt(about, "int", candidates));
  const attempt = async (choices: Choices) => {
    const error = Object.entries({ a: 2, b: 1, c: 0 }).filter(([name, at]) => (choices.get(name) ?? 0) !== at).length;
    return { error, passed: error === 0 };
  };
  const { passed, choices, rivals } = await search(model, attempt, 100);
  expect([passed, choices.get("a"), choices.get("b")]).toEqual([true, 2, 1]);
  expect(Object.fromEntries(rivals)).toEqual({ a: [], b: [], c: [], free: [1, 2] });
  expect(await search(model, async () => ({ error: 1, passed: false }), 100)).toMatchObject({ passed: false });
});
