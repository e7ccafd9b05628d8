// Speculative decoding: its settings, the engine's flags, and its memory.
import { statSync } from "node:fs";
import { z } from "zod";
import { Refusal } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import type { Checkpoint } from "./model/checkpoint.ts";
import { stateBytes } from "./model/declarations.ts";
import { ON_OR_OFF, whole } from "./setting-types.ts";
import { numberInto, onOrOff, textInto } from "./settings/engine-readers.ts";
import type { Settings } from "./settings.ts";

/** Colibrì's. */
const [HEAD_DEPTH, CORPUS_DEPTH] = [3, 8];

export const DRAFT_SETTINGS = {
  draft: {
    flag: "--draft <N>",
    variables: ["DRAFT"],
    help: `guess up to N tokens ahead, which never changes the output; by default 0, ${HEAD_DEPTH} with a draft head, or ${CORPUS_DEPTH} with a corpus`,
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
  mtp: {
    flag: "--mtp <on|off>",
    variables: ["MTP"],
    help: "use the checkpoint's own draft head, if it has one; by default on",
    ...ON_OR_OFF,
    needs: "draft-head",
    engine: {
      flags: { "--mtp": { sets: { "options.head": "true" }, help: "take drafts from the checkpoint's own head" } },
      variable: onOrOff({ "options.head": "true" }, {}),
    },
  },
} as const;

/** Why drafts can't come from a head of the checkpoint's. */
function obstacleToHead({ inventory, sizes, withHead }: Checkpoint, { ctx, draft }: Settings): string | undefined {
  if (!inventory.storesHead) return "the checkpoint has no draft head";
  if (draft === 0) return "--draft is 0";
  const limit = withHead().contextLimit;
  if (!limit || limit.tokens === inventory.contextLimit?.tokens) return undefined;
  const fits = (ctx ?? Math.min(sizes.defaultContext, sizes.maxContext)) <= limit.tokens;
  return fits ? undefined : `the draft head allows a context of only ${limit.tokens}`;
}

function usesHead(checkpoint: Checkpoint, settings: Settings): boolean {
  return settings.mtp !== false && !obstacleToHead(checkpoint, settings);
}

/** Why a head that the user would expect to draft doesn't. */
export function idleHead(checkpoint: Checkpoint, settings: Settings): string | undefined {
  const expected = settings.mtp ?? (checkpoint.inventory.storesHead && settings.draft !== 0);
  return expected && checkpoint.family.capabilities.includes("draft-head")
    ? obstacleToHead(checkpoint, settings)
    : undefined;
}

/** With its draft head in the inventory, if the engine will load that. */
export function asLoaded(checkpoint: Checkpoint, settings: Settings): Checkpoint {
  return usesHead(checkpoint, settings) ? { ...checkpoint, inventory: checkpoint.withHead() } : checkpoint;
}

export function draftDepth(checkpoint: Checkpoint, settings: Settings): number {
  const { draft, draftCorpus } = settings;
  if (draft === 0 && draftCorpus)
    throw new Refusal("--draft-corpus (COLI_DRAFT_CORPUS) needs drafts, but --draft is 0. Drop one.");
  return draft ?? (draftCorpus ? CORPUS_DEPTH : usesHead(checkpoint, settings) ? HEAD_DEPTH : 0);
}

export function draftFlags(
  checkpoint: Checkpoint,
  settings: Settings,
): Record<string, string | number | boolean | undefined> {
  const draft = draftDepth(checkpoint, settings);
  return { draft, "draft-corpus": settings.draftCorpus, mtp: usesHead(checkpoint, settings) };
}

/** The text, and an id and a place in the index for every two bytes of it. */
export function corpusBytes({ draftCorpus }: Settings): number {
  if (!draftCorpus) return 0;
  const stats = statSync(draftCorpus, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Refusal(`--draft-corpus (COLI_DRAFT_CORPUS): ${draftCorpus} is not a file.`);
  return 5 * Math.min(stats.size, LIMITS.corpusBytes);
}

/** Of one session: a copy of its recurrent state, and the logits of a draft, as made and as kept between steps. */
export function draftBytes(checkpoint: Checkpoint, settings: Settings): number {
  const { inventory, sizes } = checkpoint;
  const depth = draftDepth(checkpoint, settings);
  const recurrent = depth ? inventory.states.filter(({ extent }) => extent === "sequence") : [];
  return recurrent.reduce((bytes, state) => bytes + stateBytes(state, 1, true), 8 * depth * sizes.logits);
}
