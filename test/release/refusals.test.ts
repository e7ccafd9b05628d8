import { beforeAll, expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, pathWithout, smallWorkspace, treeOf } from "../support/workspace.ts";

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
