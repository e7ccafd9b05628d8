// `family add --from FOLDER`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../launcher/errors.ts";
import { readJsonObject, writeAtomically } from "../../launcher/files.ts";
import { ORACLES } from "../check/oracles.ts";
import { deleteSources, requireFreeNames } from "../edit-families.ts";
import type { Changes } from "../generate.ts";
import { loadFamilies } from "../load.ts";
import { generateOrUndo } from "../transaction.ts";
import { infer } from "./infer.ts";
import type { Report } from "./report.ts";
import { MOST_CASE_BYTES, publishedId, readSource, writeCase } from "./source.ts";

/** For a shell: a path that needs no quotes gets none. */
function quoted(path: string): string {
  if (/^[\w./:@+-]+$/.test(path)) return path;
  return process.platform === "win32" ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`;
}

function typeOf(folder: string): string {
  const path = join(folder, "config.json");
  const { model_type: type } = readJsonObject(path);
  if (typeof type !== "string") throw new Refusal(`${path}: model_type is missing. Give one with --model-type.`);
  return type.trim().toLowerCase();
}

/** It writes nothing if anything is unplaced. */
export async function addInferred(
  root: string,
  id: string,
  folder: string,
  givenType?: string,
): Promise<Report & Changes> {
  const modelType = givenType ?? typeOf(folder);
  requireFreeNames(root, await loadFamilies(root), id, modelType);
  const source = readSource(folder);
  const { report, descriptor } = await infer(root, source, { id, modelType, defaultModel: publishedId(source) ?? id });
  if (!descriptor) return { ...report, written: [], removed: [] };

  const keepsCase = source.oracle !== undefined && source.bytes <= MOST_CASE_BYTES;
  const [file, kept] = [`families/${id}.ts`, `${ORACLES}/${id}/plain`];
  if (existsSync(join(root, file))) throw new Refusal(`${file} has appeared in the meantime. Choose another id.`);
  const { written, removed } = await generateOrUndo(
    root,
    () => {
      writeAtomically(join(root, file), descriptor);
      if (keepsCase) writeCase(source, modelType, join(root, kept));
    },
    () => deleteSources(root, id),
  );
  const record = `coli-gen oracle record --from ${quoted(folder)} --out ${ORACLES}/${id}/recorded`;
  const next = report.verified ? `coli verify --family ${id}` : keepsCase ? `coli-gen family settle ${id}` : record;
  return { ...report, next, written: [file, ...(keepsCase ? [kept] : []), ...written], removed };
}
