// Text from a descriptor or a case is either refused or stays text, in every generated language.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these strings are meant to look like code
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { comment, cString } from "../../codegen/emit/c-layout.ts";
import { generate } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { coli, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { put, read, replace, smallWorkspace } from "../support/workspace.ts";

const AWKWARD = [
  '"; x("',
  "'",
  "`${x}`",
  "a\nb",
  "\r",
  "*/ x /*",
  "\\",
  "??/",
  "${X}$(x);#)",
  "{{x}}",
  "%s%n",
  "\u2028é",
];
const TEXT = `<b>|${AWKWARD.join(" ")} $body0; $& ??/`;
const FILE = "families/llama.ts";
const scratch = scratchFolder();
let root: string;
beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama"]);
});

// These reach CMake, YAML, file names and C identifiers, so they are held to plain characters.
test.each([
  ["id", 'id: "llama"', "id: TEXT"],
  ["model_type", '["llama"]', "[TEXT]"],
  ["default model", /defaultModel: ".*"/, "defaultModel: TEXT"],
  ["binary", "config: {", "binary: TEXT, config: {"],
  ["platform", "config: {", "platforms: [TEXT], config: {"],
  ["section", "config: {", "section: TEXT, config: {"],
  ["config key", '"intermediate_size"', "TEXT"],
  ["pinned value", '"swish"', "TEXT"],
  ["tensor name", '"self_attn"', "TEXT"],
  ["unused pattern", '"*.rotary_emb.inv_freq"', "TEXT"],
  ["kernel name", "export default", 'require("coli").kernel(TEXT, "a.h", {}); export default'],
  ["kernel header", "export default", 'require("coli").kernel("a", TEXT, {}); export default'],
])("an awkward %s is refused", async (_, old, template) => {
  for (const text of ['a"b', "a\nb", "a*/b"]) {
    put(root, FILE, read(ROOT, FILE));
    replace(root, FILE, old, template.replace("TEXT", JSON.stringify(text)));
    await expect(loadFamilies(root)).rejects.toThrow(/^families\/llama\.ts: /);
  }
});

test("free text comes through generated C, TypeScript and Markdown as text", async () => {
  const source = read(ROOT, FILE)
    .replace(/model: \(c\) =>/, "model: (c) => noted(c, ")
    .replace("    }),\n  //", "})),\n//");
  put(
    root,
    FILE,
    `const TEXT = ${JSON.stringify(TEXT)};
    const noted = (c, model) => ({ role: "model", build(b, site) {
      b.note(TEXT);
      b.require(c.layers.gt(100), TEXT);
      return model.build(b, site);
    } });
    ${source.replace("config: {", "tokenizer: { split: TEXT }, config: {")}`,
  );
  const expected = "families/oracle/llama/plain/expected.json";
  put(root, expected, JSON.stringify({ ...JSON.parse(read(root, expected)), reference: TEXT }));
  generate(root, await loadFamilies(root));

  const flags = ["-std=c11", "-fsyntax-only", "-Wall", "-Werror", "-Inative", "-Igenerated/native"];
  execFileSync("cc", [...flags, "generated/native/llama/model.c"], { cwd: root });
  execFileSync("cc", [...flags, "-DCOLI_ISA=portable", "generated/native/llama/forward.c"], { cwd: root });
  expect(read(root, "generated/native/llama/forward.c")).toContain(`// ${comment(TEXT)}\n  coli_embed(`);
  expect(read(root, "generated/native/llama/model.c")).toContain(cString(TEXT));
  expect((await workspaceHost(root).families())[0].tokenizer.split).toBe(TEXT);
  expect(await refusal(coli(["plan", "--model", "families/oracle/llama/plain"], { root }))).toContain(TEXT);
  const rows = read(root, "generated/docs/families.md")
    .split("\n")
    .filter((line) => line.startsWith("|"));
  expect(new Set(rows.map((row) => row.split("|").length)).size).toBe(1);
  expect(rows.join("")).not.toContain("<b>");
});

test("a C compiler reads back any literal, after any comment", () => {
  const unit = fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: "grapheme", maxLength: 3 }));
  const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 300 }).map((text) => text.replaceAll("\0", ""));
  const lines = texts.map((text) => `// ${comment(text)}\nfputs(${cString(text)}, stdout); putchar(0);`);
  put(scratch, "echo.c", `#include <stdio.h>\nint main(void) {\n${lines.join("\n")}\n}\n`);
  execFileSync("cc", ["-std=c11", "-Wall", "-Werror", "echo.c", "-o", "echo"], { cwd: scratch });
  expect(execFileSync(join(scratch, "echo"), { encoding: "utf8" }).split("\0")).toEqual([...texts, ""]);
});
