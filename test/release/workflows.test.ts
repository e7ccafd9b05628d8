import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { checkGenerated } from "../../codegen/check/generated.ts";
import { workflowContext } from "../../codegen/emit/workflows.ts";
import { generate, render } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import type { Family } from "../../codegen/model.ts";
import { scratchFolder } from "../support/commands.ts";
import { append, copyWorkspace, put, read, remove, smallWorkspace, treeOf } from "../support/workspace.ts";

const CHECKS = ".github/workflows/checks.yml";
const RELEASE = ".github/workflows/release.yml";

const scratch = scratchFolder();
let clean: string;
let families: readonly Family[];
beforeAll(async () => {
  clean = await smallWorkspace(scratch, ["llama", "olmoe"]);
  families = await loadFamilies(clean);
});

const problemsOf = (root: string, given = families) => checkGenerated(root, render(root, given)).join("\n");

test("each family runs on the runners of the platforms that it lists", () => {
  const narrowed = families.map((family): Family => {
    return { ...family, platforms: family.id === "llama" ? ["linux-x64", "macos-arm64"] : ["linux-x64"] };
  });
  for (const path of [CHECKS, RELEASE]) {
    const rows = render(clean, narrowed)
      .get(path)
      .matchAll(/- target: (.*)\s+runner: (.*)\s+families:((?:\s+- ".*")+)/g);
    expect([...rows].map((row) => row[0].match(/".*"/g).map((value) => JSON.parse(value)))).toEqual([
      ["linux-x64", "ubuntu-24.04", "llama", "olmoe"],
      ["macos-arm64", "macos-15", "llama"],
    ]);
  }
  expect(problemsOf(clean, narrowed)).toContain(`${RELEASE}: out of date`);
});

test("an id that YAML would read as another type is quoted", () => {
  const context = workflowContext(["null", "on"].map((id) => ({ ...families[0], id, platforms: ["linux-x64"] })));
  expect(context).toMatchObject({ matrix: [{ families: ['"null"', '"on"'] }] });
});

test("edited and missing workflows are caught, and generate mends them", () => {
  const root = copyWorkspace(scratch, clean);
  put(root, CHECKS, read(root, CHECKS).replace(/^#.*/, "# tuned"));
  remove(root, RELEASE);
  expect(problemsOf(root)).toMatch(/checks\.yml: edited by hand.*\n.*release\.yml: missing/);
  generate(root, families);
  expect(treeOf(root)).toEqual(treeOf(clean));
});

test("a workflow goes with its template, and hand-written ones stay, copies of ours included", () => {
  const root = copyWorkspace(scratch, clean);
  put(root, ".github/workflows/pages.yml", "name: Pages\n");
  put(root, ".github/workflows/nightly.yml", read(root, CHECKS));
  expect(problemsOf(root)).toBe("");
  remove(root, "templates/workflows/release.yml.hbs");
  expect(problemsOf(root)).toContain(`${RELEASE}: stray`);
  expect(generate(root, families).removed).toEqual([RELEASE]);
  expect(existsSync(join(root, RELEASE))).toBe(false);

  put(root, "templates/workflows/pages.yml.hbs", "# {{banner}}\n");
  append(root, "templates/model.h.hbs", "// new");
  const before = treeOf(root);
  expect(() => generate(root, families)).toThrow(/pages\.yml: written by hand.*Rename it/);
  expect(treeOf(root)).toEqual(before);
});
