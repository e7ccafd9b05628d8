import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { addFamily, removeFamily } from "../../codegen/edit-families.ts";
import { repliesSchema } from "../../codegen/language/replies.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, read, remove, replace, smallWorkspace, treeOf } from "../support/workspace.ts";

const TEMPLATE = "families/kimi-k3.jinja";
const scratch = scratchFolder();
let clean: string;
beforeAll(async () => {
  clean = await smallWorkspace(scratch, ["kimi-k3"]);
});

test("add gives the new family a copy of the template, and remove takes it away", async () => {
  const root = copyWorkspace(scratch, clean);
  await addFamily(root, "quokka", { from: "kimi-k3" });
  expect((await loadFamilies(root))[1]?.chat).toEqual({ template: "quokka.jinja", source: read(root, TEMPLATE) });
  const [original, copy] = await loadFamilies(root);
  expect(copy?.replies).toEqual(original?.replies);
  expect(copy?.capabilities).toEqual(expect.arrayContaining(["thinking", "tools"]));
  await removeFamily(root, "quokka");
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test("remove keeps a template that another family names", async () => {
  const root = copyWorkspace(scratch, clean);
  await addFamily(root, "quokka", { from: "kimi-k3" });
  replace(root, "families/quokka.ts", "quokka.jinja", "kimi-k3.jinja");
  await expect(removeFamily(root, "kimi-k3")).rejects.toThrow(`families/quokka.ts names ${TEMPLATE}`);
});

test.each([
  ["changed without regenerating", (root: string) => append(root, TEMPLATE, "more")],
  ["is not valid Jinja", (root: string) => append(root, TEMPLATE, "{% if")],
  ["is missing", (root: string) => remove(root, TEMPLATE)],
])("the drift check finds a template that %s", async (message, change) => {
  const root = copyWorkspace(scratch, clean);
  change(root);
  expect((await driftProblems(root))[0]).toMatch(new RegExp(`${TEMPLATE}:? ${message}`));
});

test.each([{ call: "{name}<a>{json}" }, { call: "<a>{name}{arguments}</a>" }, { call: "<a>{body}</a>" }])(
  "a tool syntax that no reply could be read by is refused: $call",
  (syntax) => expect(repliesSchema.safeParse({ tools: [syntax] }).success).toBe(false),
);
