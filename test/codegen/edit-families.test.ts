import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { addFamily, removeFamily } from "../../codegen/edit-families.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import { coliGen, json, refusal, scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, put, read, smallWorkspace, treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
let clean: string;
beforeAll(async () => {
  clean = await smallWorkspace(scratch, ["llama", "olmoe"]);
});

test("family list --json agrees with the generated table", async () => {
  expect(await json(coliGen(["family", "list", "--json"]))).toMatchObject(
    families.map(({ id, modelTypes, binary, platforms, capabilities }) => ({
      id,
      model_types: modelTypes,
      binary,
      platforms,
      capabilities,
    })),
  );
});

test("add reaches every generated list, and remove leaves the tree as it was", async () => {
  const root = copyWorkspace(scratch, clean);
  await addFamily(root, "quokka-2", { from: "olmoe", modelType: "wombat_moe" });
  expect(await driftProblems(root)).toEqual([]);
  for (const list of ["launcher/dispatch.ts", "native/engines.cmake", "release/engines.json", "docs/families.md"])
    expect(read(root, `generated/${list}`)).toContain("coli-quokka-2");
  expect(JSON.parse(read(root, "families/oracle/quokka-2/plain/config.json")).model_type).toBe("wombat_moe");

  const { removed } = await json(coliGen(["family", "remove", "quokka-2", "--json"], { root }));
  expect(removed).toContain("generated/native/quokka-2/forward.c");
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test("add copies the simplest family by default, and a broken family can still be removed", async () => {
  const root = copyWorkspace(scratch, clean);
  await addFamily(root, "quokka", {});
  const [llama, , quokka] = await loadFamilies(root);
  expect(quokka).toMatchObject({ id: "quokka", modelTypes: ["quokka"], forward: llama?.forward });
  put(root, "families/quokka.ts", "export default {");
  await removeFamily(root, "quokka");
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test.each([
  ["Quokka", {}, "not a valid family id"],
  ["../quokka", {}, "not a valid family id"],
  ["", {}, "not a valid family id"],
  ["llama", {}, "families/llama.ts already exists"],
  ["quokka", { modelType: "olmoe" }, "already claimed by families/olmoe.ts"],
  ["quokka", { modelType: 'a"b' }, "not a valid model_type"],
  ["quokka", { from: "nobody" }, "Choose from: llama, olmoe"],
  ["session", {}, "more distinctive name"],
])("add refuses %j with %j, and changes nothing", async (id, options, message) => {
  const before = treeOf(clean);
  await expect(addFamily(clean, id, options)).rejects.toThrow(message);
  expect(treeOf(clean)).toEqual(before);
});

test("an add or remove that can't generate changes nothing", async () => {
  const root = copyWorkspace(scratch, clean);
  append(root, "templates/model.h.hbs", "{{nonsense}}");
  const before = treeOf(root);
  await expect(addFamily(root, "quokka", {})).rejects.toThrow("templates/model.h.hbs");
  await expect(removeFamily(root, "llama")).rejects.toThrow("templates/model.h.hbs");
  expect(treeOf(root)).toEqual(before);
});

test("remove refuses an unknown id with 1, and no id with 2", async () => {
  const remove = (...args: string[]) => coliGen(["family", "remove", ...args], { root: clean });
  expect(await refusal(remove("quokka"))).toContain('no family "quokka"');
  expect(await refusal(remove(), 2)).toContain("ID");
});
