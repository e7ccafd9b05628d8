import { expect, test } from "vitest";
import { coli, coliGen, json, ROOT, refusal } from "../support/commands.ts";
import { read } from "../support/workspace.ts";

test("family show prints the layers as they nest, the tensors and the capabilities", async () => {
  const { stdout } = await coliGen(["family", "show", "qwen3-moe"]);
  expect(stdout).toMatch(/^Capabilities +text, .*stream-experts, thinking, tools$/m);
  expect(stdout).toMatch(/^ {4}for each of layers:\n {6}rmsNorm\n/m);
  expect(stdout).toMatch(
    /if .*sparseStep.*:\n +experts at mlp\n +softmaxRouter at gate\n.*\n +otherwise:\n +gatedMlp at mlp\n/,
  );
  expect(stdout).toMatch(
    /model\.layers\.\{layer\}\.mlp\.experts\.\{expert\}\.down_proj\.weight +\[hidden, expertInner\]/,
  );
});

test("its state formula gives the planner's bytes", async () => {
  const folder = "families/oracle/llama/plain";
  const config = JSON.parse(read(ROOT, `${folder}/config.json`));
  const { state } = await json(coliGen(["family", "show", "llama", "--json"]));
  const headDim = config.head_dim ?? config.hidden_size / config.num_attention_heads;
  const values = { context: 100, width: 2, ceil: Math.ceil, kvHeads: config.num_key_value_heads, headDim };
  expect(state).toMatchObject([{ name: "layers.{layer}.cache", when: [] }]);
  const bytes = new Function(...Object.keys(values), `return ${state[0].bytes}`)(...Object.values(values));
  const plan = await json(coli(["plan", "--model", folder, "--ctx", 100, "--json"]));
  expect(bytes * config.num_hidden_layers).toBe(plan.state_bytes);
});

test("an unknown family is refused with the known ones", async () => {
  expect(await refusal(coliGen(["family", "show", "quokka"]))).toMatch(/no family "quokka".*llama/);
});
