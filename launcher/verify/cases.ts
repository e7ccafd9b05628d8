// An oracle case is a folder: a config.json, an expected.json, and weights or the seed that makes them.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { readJsonObject } from "../files.ts";
import { MODALITIES } from "../media/media.ts";

/** Absolute, on every logit after the prompt. */
export const TOLERANCE = 1e-3;

const ids = z.array(z.number().int().min(0)).min(1);

export const mediaSchema = z.array(
  z.object({
    modality: z.enum(MODALITIES),
    file: z.string().regex(/^[^/\\]+$/, "must name a file in the case's folder"),
  }),
);

const expectedSchema = z.object({
  model_type: z.string(),
  prompt_ids: ids,
  greedy_ids: ids,
  last_logits: z.array(z.number()).min(1),
  /** Files in the folder, in the prompt's order. `prompt_ids` has a placeholder for each of their rows. */
  media: mediaSchema.optional(),
  /** Present if the folder holds no weights: `coli-gen synth` makes them, with this digest. */
  synth: z.object({ seed: z.number().int().min(0), sha256: z.string() }).optional(),
});

export interface OracleCase {
  readonly folder: string;
  readonly modelType: string;
  readonly expected: z.output<typeof expectedSchema>;
}

/** The folders of a family's own cases. */
export function casesOf(oracles: string, familyId: string): string[] {
  const folder = join(oracles, familyId);
  if (!existsSync(folder)) return [];
  const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => !entry.isFile());
  return entries.map(({ name }) => join(folder, name)).sort();
}

export function readCase(folder: string): OracleCase {
  const path = join(folder, "expected.json");
  const result = expectedSchema.safeParse(readJsonObject(path));
  const issue = result.error?.issues[0];
  if (!result.success) throw new Refusal(`${path}: ${issue?.path.join(".")}: ${issue?.message}.`);
  return { folder, modelType: String(readJsonObject(join(folder, "config.json")).model_type), expected: result.data };
}

/** For messages. */
export function recordCommand(folder: string): string {
  return `\`coli-gen oracle record ${/^[\w./\\:-]+$/.test(folder) ? folder : `"${folder}"`}\``;
}
