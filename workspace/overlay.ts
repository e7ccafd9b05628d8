// Which sources there are, and where. A project's own lie over the package's, in the same layout; a clone is both.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { digest, kindOf, readSource } from "../codegen/tree.ts";
import { PACKAGE_ROOT } from "./package-root.ts";

export const BLOCKS = "codegen/blocks";
export const KERNELS = "native/kernels";
export const DISPATCH = "generated/launcher/dispatch.ts";
export const MANIFEST = "generated/manifest.json";

/** Whether this is someone's project with the package installed, rather than a clone of the package. */
export function isProject(root: string): boolean {
  return kindOf(root, "workspace/package-root.ts") !== "file";
}

/** The folder with the templates, the runtime and all that is built in. */
export function packageOf(root: string): string {
  return isProject(root) ? PACKAGE_ROOT : root;
}

/** The package, then the project if that is another folder. */
export function layersOf(root: string): string[] {
  return isProject(root) ? [PACKAGE_ROOT, root] : [root];
}

/** The layers that have this file. */
export function layersWith(root: string, path: string): string[] {
  return layersOf(root).filter((layer) => kindOf(layer, path) === "file");
}

/** Whether the family comes with the package, and so can't be changed from this project. In a clone, none does. */
export function isBuiltIn(root: string, id: string): boolean {
  return isProject(root) && kindOf(PACKAGE_ROOT, `families/${id}.ts`) === "file";
}

/** The layer with the family's descriptor, oracle cases and generated code. */
export function homeOf(root: string, id: string): string {
  return isBuiltIn(root, id) ? PACKAGE_ROOT : root;
}

/** The root's own, without a project's built-in ones: paths from the root, in the order of the families' ids. */
export function descriptorFiles(root: string): string[] {
  if (kindOf(root, "families") !== "folder") return [];
  const names = readdirSync(join(root, "families")).filter((name) => /^[^.].*\.ts$/.test(name));
  return names
    .map((name) => name.slice(0, -3))
    .sort()
    .map((id) => `families/${id}.ts`);
}

/** Stands for the package among the inputs in a project's manifest. */
export const PACKAGE_INPUT = "the package coli";

/** Changes with the package's blocks, templates and emitters, even where its version doesn't, as between git commits. */
export function packageDigest(): string {
  return digest(readSource(PACKAGE_ROOT, MANIFEST));
}
