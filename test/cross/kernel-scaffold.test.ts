import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { addBlock } from "../../codegen/scaffold/add-block.ts";
import { Refusal } from "../../launcher/errors.ts";
import { coliGen, json, scratchFolder } from "../support/commands.ts";
import { linkedProject } from "../support/project.ts";
import { put, read, remove, replace, smallWorkspace, treeOf } from "../support/workspace.ts";

const parent = scratchFolder();
let root: string;
beforeAll(async () => {
  root = await smallWorkspace(parent, ["olmoe"]);
});

test("a new block passes the drift check, and goes into a descriptor as it is", async () => {
  const { written, steps } = await json(coliGen(["block", "add", "softLimit", "--json"], { root }));
  expect(written.slice(0, 4)).toEqual([
    "codegen/blocks/soft-limit.ts",
    ...["h", "c", "cases.c"].map((ending) => `native/kernels/residual/soft_limit.${ending}`),
  ]);
  expect(steps.join("\n")).toContain("coli kernels soft-limit");
  expect(await driftProblems(root)).toEqual([]);

  replace(root, "families/olmoe.ts", /^/, 'import { softLimit } from "../codegen/blocks/soft-limit.ts";\n');
  replace(
    root,
    "families/olmoe.ts",
    /mixer: (groupedAttention\(\{.*?\n {6}\}\))/s,
    "mixer: softLimit({ sublayer: $1 })",
  );
  expect((await loadFamilies(root))[0].blocks).toContain("softLimit");
});

test("a name that is invalid, reserved, taken or a family's is refused before any file is written", async () => {
  const before = treeOf(root);
  const refused = {
    "not a valid block name": ["", "9lives", "../up", "a b", "Upper", "a--b", "a-", 'q"', "a\n", "é", "a".repeat(33)],
    "reserved word": ["class", "struct", "type", "undefined", "static-assert", "nul"],
    "is taken": [
      "rms-norm",
      "rmsnorm",
      "layer_norm",
      "roles",
      "route-scored",
      "parallel",
      "simd",
      "kernel",
      "softLIMIT",
    ],
    "names the family olmoe": ["olmoe", "olmoe-gate", "ol-moe"],
  };
  for (const [cause, names] of Object.entries(refused)) {
    for (const name of names) {
      const error = await addBlock(root, name, "sublayer").catch((thrown) => thrown);
      expect(error, name).toBeInstanceOf(Refusal);
      expect(error.message, name).toContain(cause);
    }
  }
  expect(treeOf(root)).toEqual(before);
});

test("in a project, built-in names are taken too, and a new block passes the drift check", async () => {
  const project = linkedProject(parent);
  await expect(addBlock(project, "rmsNorm", "norm")).rejects.toThrow("the built-in codegen/blocks/rms-norm.ts");
  expect((await addBlock(project, "soft-limit", "norm")).written).toHaveLength(4);
  expect(await driftProblems(project)).toEqual([]);
});

test("a failure before or after the files are written leaves the tree as it was", async () => {
  mkdirSync(join(root, "native/kernels/router/blocked.h"));
  let before = treeOf(root);
  await expect(addBlock(root, "blocked", "router")).rejects.toThrow("native/kernels/router/blocked.h is in the way");
  expect(treeOf(root)).toEqual(before);
  remove(root, "native/kernels/router/blocked.h");

  const template = read(root, "templates/forward.c.hbs");
  put(root, "templates/forward.c.hbs", "{{missing}}");
  before = treeOf(root);
  await expect(addBlock(root, "blocked", "router")).rejects.toThrow("missing");
  expect(treeOf(root)).toEqual(before);
  put(root, "templates/forward.c.hbs", template);
});
