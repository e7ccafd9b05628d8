// The part of a release's contents that all its archives share.
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { type Bundle, bundleLauncher } from "./bundle.ts";
import { ownLicence } from "./own-licence.ts";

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
    ...ownLicence(root),
  };
}
