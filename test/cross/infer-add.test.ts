import { rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { removeFamily, requireFreeNames } from "../../codegen/edit-families.ts";
import { addInferred } from "../../codegen/infer/add.ts";
import { isUnedited } from "../../codegen/infer/mark.ts";
import { bundleLauncher } from "../../release/contents/bundle.ts";
import { variant } from "../infer/checkpoints.ts";
import { coli, coliGen, json, refusal, scratchFolder } from "../support/commands.ts";
import { copyWorkspace, put, read, smallWorkspace, treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
let clean: string;
beforeAll(async () => {
  clean = await smallWorkspace(scratch, ["llama"]);
  put(clean, "families/oracle/Wombat", "");
});

test("without a case the family is unverified: it plans with a warning, and is in no release", async () => {
  const root = copyWorkspace(scratch, clean);
  const folder = variant(scratch, "mixtral");
  const report = await addInferred(root, "quokka", folder);
  expect(report).toMatchObject({ verified: false, model_type: "mixtral", settled: [] });
  expect(report.guessed).toContainEqual({ about: "the router's scores", chosen: "softmax", because: "untried" });
  expect(report.next).toBe(`coli-gen oracle record --from '${folder}' --out families/oracle/quokka/recorded`);
  const descriptor = read(root, "families/quokka.ts");
  expect([isUnedited(descriptor), isUnedited(`${descriptor}// Mine.\n`)]).toEqual([true, false]);

  expect(await driftProblems(root)).toEqual([]);
  for (const list of ["generated/release/engines.json", ".github/workflows/release.yml"])
    expect(read(root, list)).not.toContain("quokka");
  expect((await bundleLauncher(root)).code).not.toContain("quokka");
  expect((await json(coliGen(["family", "list", "--json"], { root })))[1]).toMatchObject({ verified: false });
  expect(await coli(["plan", "--model", folder], { root })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("quokka is unverified"),
  });
  await removeFamily(root, "quokka");
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test.each([
  ["llama", undefined, "families/llama.ts already exists"],
  ["Llama", undefined, "not a valid family id"],
  ["wombat", undefined, "families/oracle/Wombat already exists"],
  ["nul", undefined, "device on Windows"],
  ["com1.moe", undefined, "device on Windows"],
  ["quokka", "llama", "already claimed by families/llama.ts"],
  ["quokka", 'a"\n*/', "not a valid model_type"],
])("%j with the model_type %j is refused before anything is written", async (id, type, message) => {
  const before = treeOf(clean);
  await expect(addInferred(clean, id, variant(scratch, "mixtral", { expected: true }), type)).rejects.toThrow(message);
  expect(treeOf(clean)).toEqual(before);
});

test("a model_type or a first id that our code uses as a plain word is free", () => {
  for (const name of ["codegen", "git", "tiny", "test"])
    expect(() => requireFreeNames(clean, [], name, name)).not.toThrow();
  expect(() => requireFreeNames(clean, [], "softmax", "softmax")).toThrow("is a word in");
});

test("tensors without a block, or no tensors, write nothing", async () => {
  const before = treeOf(clean);
  const folder = variant(scratch, "mixtral", { rename: (name) => name.replace("k_proj", "x_proj") });
  const add = coliGen(["family", "add", "quokka", "--from", folder, "--json"], { root: clean });
  expect(await refusal(add)).toContain("there is no block for");
  expect(JSON.parse((await add).stdout).unplaced[0].tensors.join()).toContain("self_attn.x_proj.weight");
  rmSync(join(folder, "model.safetensors"));
  await expect(addInferred(clean, "quokka", folder)).rejects.toThrow("has no .safetensors file");
  expect(treeOf(clean)).toEqual(before);
});
