import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { messageOf } from "../../launcher/errors.ts";
import { readText } from "../../launcher/files.ts";
import { casesOf, readCase } from "../../launcher/verify/cases.ts";
import { readDrafts } from "../../launcher/verify/drafts.ts";
import type { Family } from "../model.ts";

export const ORACLES = "families/oracle";

function checkFamily(root: string, { id, file, modelTypes, unverified }: Family): string[] {
  const record = `\`coli-gen oracle record ${ORACLES}/${id}/CASE\``;
  const cases = casesOf(join(root, ORACLES), id);
  if (cases.length === 0 && !unverified) {
    return [
      `${file}: the family has no oracle case. Put a small config.json in ${ORACLES}/${id}/CASE and run ${record}; \`coli-gen family add ID --from FAMILY_ID\` carries one over.`,
    ];
  }
  return cases.flatMap((folder) => {
    try {
      const type = readCase(folder).modelType;
      readDrafts(folder);
      return modelTypes.includes(type)
        ? []
        : [
            `${ORACLES}/${id}/${basename(folder)}: this oracle case is for "${type}", which ${file} does not claim. Correct its model_type and run ${record}.`,
          ];
    } catch (error) {
      return [`${file}: an oracle case is unusable: ${messageOf(error)} Run ${record}.`];
    }
  });
}

export function checkOracles(root: string, families: readonly Family[]): string[] {
  const folders = existsSync(join(root, ORACLES)) ? readdirSync(join(root, ORACLES), { withFileTypes: true }) : [];
  const orphans = folders.filter((entry) => entry.isDirectory() && !families.some(({ id }) => id === entry.name));
  return [
    ...families.flatMap((family) => checkFamily(root, family)),
    ...orphans.map(
      ({ name }) => `${ORACLES}/${name}: oracle cases with no descriptor. Run \`coli-gen family remove ${name}\`.`,
    ),
  ];
}

/** What computed the family's cases. An unusable case counts for nothing here; the drift check reports it. */
export function referencesOf(root: string, id: string): string[] {
  const references = casesOf(join(root, ORACLES), id).flatMap((folder) => {
    try {
      // Not through readCase: its lenient parser is slow on the logits, and this runs on every generation.
      const own = z.string().parse(JSON.parse(readText(join(folder, "expected.json"))).reference);
      const head = readDrafts(folder)?.reference;
      return head ? [own, `its head against ${head}`] : own;
    } catch {
      return [];
    }
  });
  return [...new Set(references)];
}
