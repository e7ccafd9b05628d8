// The launcher's table of families: the package's generated one, then the project's.

import { resolve } from "node:path";
import { kindOf, readSource } from "../codegen/tree.ts";
import { Refusal } from "../launcher/errors.ts";
import type { FamilyEntry } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import { loadSource } from "./load-source.ts";
import { DISPATCH, descriptorFiles, isProject, layersOf, MANIFEST, packageDigest, packageOf } from "./overlay.ts";

const REGENERATE = "Run `coli-gen generate`.";

/** The layers with generated code. A project has none until it generates a family of its own. */
export function generatedLayers(root: string): string[] {
  return kindOf(root, DISPATCH) === "file" ? layersOf(root) : [packageOf(root)];
}

/** The source of a module that exports `families`: all, or those that a release has. */
export function familyTableSource(root: string, list: "families" | "released" = "families"): string {
  const tables = generatedLayers(root).map((layer) => JSON.stringify(resolve(layer, DISPATCH)));
  const imports = tables.map((path, index) => `import { ${list} as layer${index} } from ${path};\n`);
  return `${imports.join("")}export const families = [${tables.map((_, index) => `...layer${index}`).join(", ")}];`;
}

/** Glue from another version of the package may still compile, and be wrong. */
function requireSamePackage(root: string): void {
  if (kindOf(root, MANIFEST) !== "file") throw new Refusal(`${MANIFEST}: missing. ${REGENERATE}`);
  if (!readSource(root, MANIFEST).includes(packageDigest()))
    throw new Refusal(`generated/ was written by another version of the package coli. ${REGENERATE}`);
}

export async function loadFamilyTable(root: string): Promise<readonly FamilyEntry[]> {
  if (isProject(root) && generatedLayers(root).includes(root)) requireSamePackage(root);
  else if (isProject(root) && descriptorFiles(root).length > 0)
    log(`Only the built-in families are known: the project's own were never generated. ${REGENERATE}`);
  return (await loadSource<{ families: FamilyEntry[] }>(root, familyTableSource(root), REGENERATE)).families;
}
