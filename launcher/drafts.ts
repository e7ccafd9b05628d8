// Speculative decoding by look-up: its settings, the engine's flags, and its memory.
import { statSync } from "node:fs";
import { z } from "zod";
import { Refusal } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import type { Checkpoint } from "./model/checkpoint.ts";
import { stateBytes } from "./model/declarations.ts";
import { whole } from "./setting-types.ts";
import { numberInto, textInto } from "./settings/engine-readers.ts";
import type { Settings } from "./settings.ts";

/** Colibrì's. */
const CORPUS_DEPTH = 8;

export const DRAFT_SETTINGS = {
  draft: {
    flag: "--draft <N>",
    variables: ["DRAFT"],
    help: `guess up to N tokens ahead from earlier text, which never changes the output; by default 0, or ${CORPUS_DEPTH} with a corpus`,
    ...whole(0, LIMITS.draft),
    engine: { flags: { "--draft N": numberInto("options.draft") } },
  },
  draftCorpus: {
    flag: "--draft-corpus <FILE>",
    variables: ["COLI_DRAFT_CORPUS"],
    help: "more token ids to guess from, with -1 between spans",
    expects: "a file",
    schema: z.string().min(1),
    engine: { flags: { "--draft-corpus FILE": textInto("options.corpus") } },
  },
} as const;

function depthOf({ draft, draftCorpus }: Settings): number {
  if (draft === 0 && draftCorpus)
    throw new Refusal("--draft-corpus (COLI_DRAFT_CORPUS) needs drafts, but --draft is 0. Drop one.");
  return draft ?? (draftCorpus ? CORPUS_DEPTH : 0);
}

export function draftFlags(settings: Settings): Record<string, string | number | undefined> {
  return { draft: depthOf(settings), "draft-corpus": settings.draftCorpus };
}

/** The text, and an id and a place in the index for every two bytes of it. */
export function corpusBytes({ draftCorpus }: Settings): number {
  if (!draftCorpus) return 0;
  const stats = statSync(draftCorpus, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Refusal(`--draft-corpus (COLI_DRAFT_CORPUS): ${draftCorpus} is not a file.`);
  return 5 * Math.min(stats.size, LIMITS.corpusBytes);
}

/** Of one session: a copy of its recurrent state, and the logits of a draft, as made and as kept between steps. */
export function draftBytes({ inventory, sizes }: Checkpoint, settings: Settings): number {
  const depth = depthOf(settings);
  const recurrent = depth ? inventory.states.filter(({ extent }) => extent === "sequence") : [];
  return recurrent.reduce((bytes, state) => bytes + stateBytes(state, 1, true), 8 * depth * sizes.logits);
}
