import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { coli, coliGen, json, refusal, scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, pathWithout, put, replace, smallWorkspace, treeOf, ZIG } from "../support/workspace.ts";

const scratch = scratchFolder();
let root: string;
beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama"]);
});

test("a release refuses on drift, and neither mends, builds nor packs", async () => {
  const drifted = copyWorkspace(scratch, root);
  append(drifted, "generated/native/llama/forward.c", "// tuned");
  const before = treeOf(drifted);
  expect(await refusal(coli(["release", "--snapshot"], { root: drifted }))).toMatch(
    /generated\/native\/llama\/forward\.c: .*`coli-gen generate`/,
  );
  expect(treeOf(drifted)).toEqual(before);
});

test("an unknown target is refused with the known ones", async () => {
  const message = await refusal(coli(["release", "--snapshot", "--target", "amiga"], { root }));
  expect(message).toContain("--target amiga");
  expect(message).toContain(hostPlatform());
});

test.each([
  ["a C compiler", pathWithout(["cc", "gcc", "clang"])],
  ["CMake", pathWithout(["cmake"])],
])("a build without %s says so in one line", async (tool, PATH) => {
  const env = { PATH, CC: "" };
  expect(await refusal(coli(["build"], { root, env }))).toMatch(new RegExp(`^coli: .*needs ${tool}.*Install it.*\n$`));
});

const withoutZig = { PATH: pathWithout(ZIG) };

test.each([
  ["release", "--snapshot"],
  ["build", "--target", "windows-x64"],
])("without zig, %s gives the line that installs it", async (...args) => {
  const before = treeOf(root);
  expect(await refusal(coli(args, { root, env: withoutZig }))).toMatch(
    /^coli: .*needs zig.*`pip install ziglang==[\d.]+`/,
  );
  expect(treeOf(root)).toEqual(before);
});

test("the plan has every target, needs no zig, and changes nothing", async () => {
  const before = treeOf(root);
  const plan = await json(coli(["release", "--snapshot", "--plan"], { root, env: withoutZig }));
  expect(plan.archives.map(({ file }) => file.replace(`coli-${plan.version}-`, ""))).toEqual([
    "linux-x64.tar.gz",
    "linux-arm64.tar.gz",
    "windows-x64.zip",
    "macos-arm64.tar.gz",
    "macos-x64.tar.gz",
  ]);
  for (const archive of plan.archives) expect(archive.engines).toEqual([{ id: "llama", binary: "coli-llama" }]);
  expect(treeOf(root)).toEqual(before);
});

test("a platform with no family has nothing to run, so it can't count as verified", async () => {
  const narrow = copyWorkspace(scratch, root);
  replace(narrow, "families/llama.ts", "defaultModel:", 'platforms: ["windows-x64"],\n  defaultModel:');
  await json(coliGen(["generate", "--json"], { root: narrow }));
  const plan = await json(coli(["release", "--snapshot", "--plan", "--target", "linux-x64"], { root: narrow }));
  expect(plan.archives).toMatchObject([{ engines: [], smoke: [], skipped: [] }]);
  const env = { COLI_TARGET: "linux-x64" };
  expect(await refusal(coli(["verify"], { root: narrow, env }))).toContain("No family is shipped for linux-x64");
});

test("a target named twice, in any case, is planned once", async () => {
  const targets = ["--target", "MacOS-x64", "--target", "macos-x64"];
  expect((await json(coli(["release", "--snapshot", "--plan", ...targets], { root }))).archives).toHaveLength(1);
});

test("an output folder that can't be made is refused before anything compiles", async () => {
  put(scratch, "file", "");
  const message = await refusal(coli(["release", "--snapshot", "--out", join(scratch, "file/dist")], { root }));
  expect(message).toMatch(/^coli: .*file is not a folder.*--out/);
});
