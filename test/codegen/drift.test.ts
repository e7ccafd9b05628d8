import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { generate } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { coliGen, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, put, read, remove, replace, smallWorkspace, treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
let clean: string;
beforeAll(async () => {
  clean = await smallWorkspace(scratch, ["llama", "olmoe"]);
});

/** The file that is blamed, what is said of it, and how the fault is made. */
type Fault = readonly [file: string, cause: string, make: (root: string, file: string) => void];

/** Makes the faults, and answers the workspace once each is caught, with its mending command, and nothing changed. */
async function catches(command: string, ...faults: Fault[]): Promise<string> {
  const root = copyWorkspace(scratch, clean);
  for (const [file, , make] of faults) make(root, file);
  const before = treeOf(root);
  const problems = await driftProblems(root);
  for (const [file, cause] of faults) {
    const problem = problems.find((problem) => problem.startsWith(`${file}:`) && problem.includes(cause));
    expect(problem ?? "", `${file}: ${cause}, in:\n${problems.join("\n")}`).toContain(`\`${command}`);
  }
  expect(treeOf(root)).toEqual(before);
  return root;
}

const adding = (text: string) => (root: string, file: string) => append(root, file, text);
const holding = (text: string) => (root: string, file: string) => put(root, file, text);
const changing = (old: string, text: string) => (root: string, file: string) => replace(root, file, old, text);

test("the repository has no drift", async () => {
  expect(await driftProblems(ROOT)).toEqual([]);
});

test("edited, missing and stray files in generated/ are caught, and generate mends them", async () => {
  const root = await catches(
    "coli-gen generate",
    ["generated/native/llama/forward.c", "edited by hand", adding("// tuned")],
    ["generated/launcher/dispatch.ts", "edited by hand", changing("coli-olmoe", "coli-other")],
    ["generated/native/olmoe/model.h", "missing", remove],
    ["generated/native/ghost/model.c", "stray", holding("int x;\n")],
    ["generated/link", "stray", (root, file) => symlinkSync("../native", join(root, file))],
    [
      "generated/docs/families.md",
      "missing",
      (root, file) => {
        remove(root, file);
        mkdirSync(join(root, file));
      },
    ],
    [
      "generated/release",
      "stray",
      (root, file) => {
        remove(root, file);
        put(root, file, "");
      },
    ],
  );
  generate(root, await loadFamilies(root));
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test("an edited manifest is caught", async () => {
  await catches("coli-gen generate", ["generated/manifest.json", "edited by hand", holding("{")]);
});

test("a descriptor, block or template changed without regenerating is caught, and generate mends it", async () => {
  const root = await catches(
    "coli-gen generate",
    ["families/llama.ts", "changed without regenerating", changing("default: 4096", "default: 1024")],
    ["codegen/blocks/rms-norm.ts", "changed without regenerating", changing("spread: 0.2", "spread: 0.3")],
    ["templates/forward.c.hbs", "changed without regenerating", adding("// more")],
    ["generated/native/llama/model.c", "out of date", () => {}],
  );
  generate(root, await loadFamilies(root));
  expect(await driftProblems(root)).toEqual([]);
});

test.each([
  ['model_type "llama"', '["olmoe"]', '["olmoe", "llama"]'],
  ['id "llama"', 'id: "olmoe"', 'id: "llama"'],
  ['binary "coli-llama"', 'id: "olmoe"', 'id: "olmoe", binary: "coli-llama"'],
])("two families claiming the %s are caught", async (claim, old, text) => {
  const cause = `${claim} is also claimed by families/llama.ts`;
  await catches("coli-gen generate", ["families/olmoe.ts", cause, changing(old, text)]);
});

test("a family named in product code is caught, however it is spelt", async () => {
  const cause = 'names the family "olmoe"';
  await catches(
    "coli-gen generate",
    ["launcher/literal.ts:2", cause, (root) => put(root, "launcher/literal.ts", '\nexport const a = "olmoe";\n')],
    ["launcher/name.ts", cause, holding("export const isOlmoeModel = true;\n")],
    ["release/pattern.ts", cause, holding("export const a = /^OLMoE/;\n")],
    ["native/runtime/base/error.c", cause, adding("#define COLI_OLMOE_HEADS 16")],
    ["native/CMakeLists.txt", cause, adding("set(FAVOURITE olmoe)")],
    ["launcher/olmoe.ts", cause, holding("export {};\n")],
  );
});

test("an engine source or target with no descriptor is caught", async () => {
  await catches(
    "coli-gen family add",
    ["native/engines/ghost.c", "no descriptor", holding("int ghost;\n")],
    ["native/runtime/ghost.c", "no descriptor", holding("int main(void) { return 0; }\n")],
    ["native/CMakeLists.txt", "target coli-ghost", adding("add_executable(coli-ghost runtime/main.c)")],
    ["CMakeLists.txt", "target coli-spook", adding("coli_add_engine(coli-spook spook)")],
  );
});

test("a kernel that no block uses is caught, in a new file or an old one", async () => {
  await catches(
    "coli-gen generate",
    ["native/kernels/residual/idle.c", "no block uses", holding("void coli_idle(float *x) { *x = 0; }\n")],
    ["native/kernels/residual/add.c", "coli_spare", adding("void coli_spare(float *x) { *x = 0; }")],
  );
});

test("a family with no oracle case is caught", async () => {
  await catches("coli-gen family add ID --from", [
    "families/llama.ts",
    "no oracle case",
    (root) => remove(root, "families/oracle/llama"),
  ]);
});

test("an oracle case that is another family's, or unusable, is caught", async () => {
  await catches(
    "coli-gen oracle record",
    [
      "families/oracle/llama/plain",
      'is for "olmoe"',
      (root, folder) => replace(root, `${folder}/config.json`, '"llama"', '"olmoe"'),
    ],
    ["families/olmoe.ts", "unusable", (root) => put(root, "families/oracle/olmoe/plain/expected.json", "{}")],
  );
});

test("oracle cases with no descriptor are caught", async () => {
  await catches("coli-gen family remove ghost", [
    "families/oracle/ghost",
    "no descriptor",
    (root, folder) => put(root, `${folder}/plain/config.json`, "{}"),
  ]);
});

test("CRLF, byte-order marks, names in comments and editors' litter are not drift", async () => {
  const root = copyWorkspace(scratch, clean);
  append(root, "launcher/errors.ts", "// as in olmoe\n/* and llama */");
  append(root, "native/runtime/base/error.c", "// as in olmoe\n/* and\n llama */");
  append(root, "native/CMakeLists.txt", "# as in olmoe");
  for (const path of Object.keys(treeOf(root)).filter((path) => /\.(ts|hbs|c|h|txt|cmake)$/.test(path)))
    put(root, path, `\uFEFF${read(root, path).replaceAll("\n", "\r\n")}`);
  put(root, "generated/.DS_Store", "");
  put(root, "generated/native/llama/.forward.c.swp", "llama");
  symlinkSync("someone@somewhere.1", join(root, "launcher/.#errors.ts"));
  expect(await driftProblems(root)).toEqual([]);
});

test("without generated/, check exits with 1 and generate brings back the same bytes", async () => {
  const root = copyWorkspace(scratch, clean);
  remove(root, "generated");
  const checking = coliGen(["check", "--json"], { root });
  const problem = "generated/launcher/dispatch.ts: missing. Run `coli-gen generate`.";
  expect(await refusal(checking)).toContain(problem);
  expect(JSON.parse((await checking).stdout)).toEqual({ passed: false, problems: expect.arrayContaining([problem]) });
  expect((await coliGen(["generate"], { root, env: { LANG: "tr_TR.UTF-8", TZ: "Asia/Tokyo" } })).status).toBe(0);
  expect(treeOf(root)).toEqual(treeOf(clean));
  expect(generate(root, await loadFamilies(root))).toEqual({ written: [], removed: [] });
});
