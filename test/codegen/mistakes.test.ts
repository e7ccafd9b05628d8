import { beforeAll, beforeEach, expect, test } from "vitest";
import { loadFamilies } from "../../codegen/load.ts";
import { Refusal } from "../../launcher/errors.ts";
import { coliGen, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { put, read, replace, smallWorkspace, treeOf } from "../support/workspace.ts";

const FILE = "families/llama.ts";
const scratch = scratchFolder();
let root: string;
beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama"]);
});
beforeEach(() => put(root, FILE, read(ROOT, FILE)));

test.each([
  ["a misspelt option", "kvHeads: c", "kvHead: c", /groupedAttention\.kvHead: is not an option; .*kvHeads/],
  ["a misspelt field", "defaultModel:", "defaultModl:", /defaultModl: is not an option/],
  ["a misspelt config field", "c.inner", "c.iner", /model: config has no field "iner"; .*inner/],
  [
    "a misspelt field in a group",
    "rope(c.rope)",
    "rope({ ...c.rope, dims: c.rope.thta })",
    /config\.rope has no field "thta"; .*theta/,
  ],
  ["an option of the wrong type", "heads: c.heads", "heads: c.eps", /groupedAttention\.heads: must be/],
  ["a field of the wrong type", '["llama"]', '"llama"', /modelTypes: .*array/],
  ["a config entry that is no field", 'int("intermediate_size")', "160", /config\.inner: must be a field/],
  ["a block in the wrong place", "rope(c.rope)", "rmsNorm({ eps: 1 })", /positions: must be a positions block/],
  ["a missing option", "headDim: c.headDim,", "", /groupedAttention\.headDim: is missing/],
  ["a missing field", /defaultModel: .*/, "", /defaultModel: is missing/],
  ["arithmetic with operators", "inner: c.inner", "inner: c.inner * 2", /model: .*\.times\(\)/],
  ["a method that values lack", "inner: c.inner", "inner: c.inner.time(2)", /model: .*time is not a function/],
  ["a pin that can't be one", "hidden_act:", '"hidden act":', /pinned.*"hidden act"/],
  ["a syntax error", "config: {", "config: {{", /llama\.ts:\d+: Expected/],
  ["an unknown block", "blocks/rope", "blocks/rop", /llama\.ts:\d+: .*coli\/blocks\/rop"/],
  ["no default export", "export default", "export const family =", /export default: is missing/],
])("%s is reported with its file and field", async (_, old, text, message) => {
  replace(root, FILE, old, text);
  const error = await loadFamilies(root).catch((error) => error);
  expect(error).toBeInstanceOf(Refusal);
  expect(error.message).toMatch(message);
  expect(error.message).toMatch(/^families\/llama\.ts:.*`coli-gen generate`\.$/);
});

test("generate reports a mistake in one line and writes nothing", async () => {
  replace(root, FILE, "kvHeads: c", "kvHead: c");
  const before = treeOf(root);
  expect(await refusal(coliGen(["generate"], { root }))).toMatch(/^coli-gen: families\/llama\.ts: .*kvHead\b.*\n$/);
  expect(treeOf(root)).toEqual(before);
});
