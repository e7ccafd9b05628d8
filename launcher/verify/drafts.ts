// What a case's draft head must guess ahead of each decoding step, as tools/oracle/heads.py writes it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { readJsonObject } from "../files.ts";
import { LIMITS } from "../limits.ts";

export const DRAFTS = "drafts.json";

const draftSchema = z
  .object({
    /** The number of tokens known. */
    position: z.number().int().min(2),
    /** They end ahead of the first that hangs on a tie. */
    ids: z.array(z.number().int().min(0)).min(1).max(LIMITS.draft),
    logits: z.array(z.number()),
  })
  .refine(({ ids, logits }) => ids.length === logits.length, "needs a logit for each id");

const draftsSchema = z.object({
  reference: z.string().optional(),
  /** Of the synthetic weights with their head. */
  sha256: z.string().optional(),
  guesses: z.array(draftSchema).min(1),
});

export type Draft = z.output<typeof draftSchema>;

export function readDrafts(folder: string): z.output<typeof draftsSchema> | undefined {
  const path = join(folder, DRAFTS);
  if (!existsSync(path)) return undefined;
  const { data, error } = draftsSchema.safeParse(readJsonObject(path));
  if (!data) throw new Refusal(`${path}: ${error.issues[0]?.path.join(".")}: ${error.issues[0]?.message}.`);
  return data;
}
