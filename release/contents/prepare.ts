// The part of a release's contents that all its archives share.
import { join } from "node:path";
import { readSource } from "../../codegen/tree.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { readJsonObject } from "../../launcher/files.ts";
import { type Bundle, bundleLauncher } from "./bundle.ts";

export interface Contents {
  readonly root: string;
  readonly version: string;
  readonly families: readonly FamilyEntry[];
  readonly bundle: Bundle;
  /** Our own, as an SPDX expression and in full. */
  readonly licence: string;
  readonly licenceText: string;
}

export async function prepareContents(
  root: string,
  version: string,
  families: readonly FamilyEntry[],
): Promise<Contents> {
  return {
    root,
    version,
    families,
    bundle: await bundleLauncher(root),
    licence: String(readJsonObject(join(root, "package.json")).license),
    licenceText: readSource(root, "LICENSE"),
  };
}
