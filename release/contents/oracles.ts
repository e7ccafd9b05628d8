// The oracle cases that `coli verify` runs from an archive.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { filesUnder, kindOf, readSource } from "../../codegen/tree.ts";
import { homeOf } from "../../workspace/overlay.ts";

const TEXT = /\.(json|jinja|txt|md)$/i;
/** Beyond what `filesUnder` leaves out: hidden files, and what editors, merges and Explorer leave. */
const LITTER = /\/(\.[^/]*|#[^/]*#|desktop\.ini)(\/|$)|\.(orig|rej|bak)$/i;

function filesThroughLinks(root: string, folder: string): string[] {
  return filesUnder(root, folder).flatMap((path) =>
    kindOf(root, path) === "folder" ? filesThroughLinks(root, path) : [path],
  );
}

/** By path in the archive. */
export function oracleFiles(root: string, id: string): [string, string | Uint8Array][] {
  const cases = join(homeOf(root, id), "families/oracle");
  return filesThroughLinks(cases, id)
    .filter((path) => !LITTER.test(path))
    .map((path) => [
      `share/oracle/${path}`,
      TEXT.test(path) ? readSource(cases, path) : readFileSync(join(cases, path)),
    ]);
}
