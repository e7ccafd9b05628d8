// A project's sources over the package's. test/cross/project.test.ts has the real installs, and compiles.
import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { addFamily, removeFamily } from "../../codegen/edit-families.ts";
import { generate } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { filesUnder } from "../../codegen/tree.ts";
import { ownLicence } from "../../release/contents/own-licence.ts";
import { releasePlan } from "../../release/plan.ts";
import { findRoot } from "../../workspace/find-root.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { PACKAGE_ROOT } from "../../workspace/package-root.ts";
import { json, scratchFolder } from "../support/commands.ts";
import { useOwnBlock } from "../support/own-block.ts";
import { inProject, linkedProject } from "../support/project.ts";
import { append, put, read, replace, treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
const original = linkedProject(scratch);

beforeAll(async () => {
  await addFamily(original, "mine", { from: "llama" });
  useOwnBlock(original, "mine");
  generate(original, await loadFamilies(original));
});

/** As a fresh clone of the project would be. */
function copy(): string {
  const root = linkedProject(scratch);
  for (const name of ["families", "codegen", "native", "generated"])
    cpSync(join(original, name), join(root, name), { recursive: true });
  return root;
}

test("the root is the nearest folder that depends on the package, and otherwise the clone", () => {
  const root = linkedProject(scratch);
  put(root, "site/package.json", "{}");
  put(root, "packages/inner/package.json", '{ "devDependencies": { "coli": "*" } }');
  put(scratch, "stranger/package.json", "{}");
  expect(findRoot(join(root, "site/pages"))).toBe(root);
  expect(findRoot(join(root, "packages/inner/families"))).toBe(join(root, "packages/inner"));
  for (const folder of [join(scratch, "stranger"), scratch, join(PACKAGE_ROOT, "docs")])
    expect(findRoot(folder)).toBe(PACKAGE_ROOT);
});

test("commands see the project's families beside the built-in ones, from any of its folders", async () => {
  const listed = await json(inProject(original, ["coli-gen", "family", "list", "--json"], { folder: "native" }));
  expect(listed).toContainEqual(expect.objectContaining({ id: "llama", built_in: true }));
  expect(listed.at(-1)).toMatchObject({ id: "mine", built_in: false });
  const ids = listed.map(({ id }) => id);
  expect((await workspaceHost(original).families()).map(({ id }) => id)).toEqual(ids);
  const { archives } = releasePlan(original, { version: "1.0.0", snapshot: true, targets: ["linux-x64"] });
  expect(archives[0].engines.map(({ id }) => id)).toEqual(expect.arrayContaining(["llama", "mine"]));
});

test("generated/ has only the project's families, and no path of this machine", async () => {
  const texts = filesUnder(original, "generated").map((path) => path + read(original, path));
  expect(texts.join()).not.toMatch(/olmoe|toolchains|node_modules/);
  for (const folder of [scratch, PACKAGE_ROOT]) expect(texts.join()).not.toContain(folder);
  expect(existsSync(join(original, ".github"))).toBe(false);
  const root = copy();
  for (const path of ["bin/mine.js", "native/addon.c", "web/app.ts", "CMakeLists.txt", "tsconfig.json"])
    put(root, path, "int main() { mine(llama); } add_executable(other)");
  expect(await driftProblems(root)).toEqual([]);
});

test("a copy of a built-in brings its shared modules and template, and removing it leaves nothing", async () => {
  const root = linkedProject(scratch);
  const before = treeOf(root);
  expect(await driftProblems(root)).toEqual([]);
  await addFamily(root, "mine", { from: "kimi-k3" });
  expect(filesUnder(root, "families")).toEqual(
    expect.arrayContaining(["families/mine.jinja", "families/shared/kimi.ts"]),
  );
  await removeFamily(root, "mine");
  expect(treeOf(root)).toEqual(before);
});

test("a built-in family can't be replaced or removed", async () => {
  const root = copy();
  const before = treeOf(root);
  await expect(addFamily(root, "olmoe", { modelType: "other" })).rejects.toThrow("olmoe is a built-in family");
  await expect(addFamily(root, "other", { modelType: "olmoe" })).rejects.toThrow("by the built-in family olmoe");
  await expect(removeFamily(root, "olmoe")).rejects.toThrow("olmoe is a built-in family");
  expect(treeOf(root)).toEqual(before);
  replace(root, "families/mine.ts", 'id: "mine",', 'id: "mine", binary: "coli-olmoe",');
  await expect(loadFamilies(root)).rejects.toThrow('binary "coli-olmoe" is also claimed by the built-in family olmoe');
});

test("the drift check covers the project's blocks and kernels", async () => {
  const root = copy();
  append(root, "codegen/blocks/round-trip.ts", 'export const special = "mine";');
  put(root, "native/kernels/own/idle.c", "void coli_idle(void) {}\n");
  put(root, "native/kernels/own/twin.c", "void coli_gate(void) {}\n");
  const problems = (await driftProblems(root)).join("\n");
  expect(problems).toMatch(/round-trip.ts: changed without regenerating/);
  expect(problems).toMatch(/round-trip.ts:\d+: names the family "mine"/);
  expect(problems).toMatch(/idle.c: no block uses/);
  expect(problems).toMatch(/twin.c: defines a kernel that native\/kernels\/residual\/gate.c defines too/);
  put(root, "native/kernels/simd.h", "");
  expect(await driftProblems(root)).toContainEqual(expect.stringMatching(/simd.h: a built-in kernel has this path/));
});

test("an upgrade of the package is drift, which generating mends", async () => {
  const root = copy();
  replace(root, "generated/manifest.json", /("the package coli": ")\w+/, "$1earlier");
  expect(await driftProblems(root)).toEqual([expect.stringMatching(/^the package coli: changed/)]);
  await expect(workspaceHost(root).families()).rejects.toThrow("another version of the package");
  expect(generate(root, await loadFamilies(root)).written).toEqual(["generated/manifest.json"]);
});

test("what another tool keeps in generated/ is never deleted", async () => {
  const root = linkedProject(scratch);
  put(root, "generated/schema.ts", "export {};\n");
  expect(generate(root, await loadFamilies(root))).toEqual({ written: [], removed: [] });
  const before = treeOf(root);
  await expect(addFamily(root, "mine", { from: "llama" })).rejects.toThrow("schema.ts: not written by coli-gen");
  expect(treeOf(root)).toEqual(before);
});

test("an archive has the project's terms and the package's", () => {
  const root = linkedProject(scratch);
  expect(ownLicence(root).licence).toBe("MIT AND (LicenseRef-project)");
  put(root, "package.json", '{ "license": "Apache-2.0 OR ISC" }');
  put(root, "Licence.md", "Our terms.\n");
  expect(ownLicence(root)).toEqual({
    licence: "MIT AND (Apache-2.0 OR ISC)",
    licenceText: expect.stringMatching(/Our terms\.[\s\S]*MIT License/),
  });
});
