// Holds an engine's draft head to a case's recorded drafts.
import { type EngineClient, withEngine } from "../engine/client.ts";
import type { Guess } from "../engine/replies.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { planModel } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { type OracleCase, TOLERANCE } from "./cases.ts";
import { DRAFTS, type Draft } from "./drafts.ts";

export interface DraftVerdict {
  /** Of the logit of a guess. */
  readonly max_draft_error?: number;
  readonly problem?: string;
}

async function judgeDrafts(
  engine: EngineClient,
  tokens: number[],
  drafts: Draft[],
  end: number,
): Promise<DraftVerdict> {
  const guesses = new Map<string, Guess>();
  const onGuess = (guess: Guess): void => void guesses.set(`${guess.known} ${guess.step}`, guess);
  let worst = 0;
  for (const { position, ids, logits } of drafts) {
    // One turn serves many positions, but passes over those of the drafts that it accepts.
    if (!guesses.has(`${position} 0`)) {
      const prompt = tokens.slice(0, position - 1);
      const reply = await engine.generate({ prompt, maxTokens: end - prompt.length, onGuess });
      const wrong = tokens.slice(prompt.length).findIndex((id, index) => id !== reply.ids[index]);
      if (wrong >= 0) return { problem: `with drafts, the token at position ${prompt.length + wrong} is another` };
    }
    for (const [step, id] of ids.entries()) {
      const [guess, which] = [guesses.get(`${position} ${step}`), `the head's guess ${step} after ${position} tokens`];
      if (guess?.id !== id) return { problem: `${which} is ${guess?.id ?? "missing"}, but ${id} is expected` };
      const error = Math.abs((guess.logits[id] as number) - (logits[step] as number));
      if (!(error <= TOLERANCE))
        return { problem: `${which} has a logit off by ${error.toPrecision(3)}, over the tolerance of ${TOLERANCE}` };
      worst = Math.max(worst, error);
    }
  }
  return { max_draft_error: worst };
}

export async function verifyHead(
  host: Host,
  checkpoint: Checkpoint,
  { expected }: OracleCase,
  drafts: Draft[],
  settings: Settings,
): Promise<DraftVerdict> {
  if (!checkpoint.inventory.storesHead) return { problem: `it has ${DRAFTS}, but its weights have no draft head` };
  const tokens = [...expected.prompt_ids, ...expected.greedy_ids];
  const depth = Math.max(...drafts.map(({ ids }) => ids.length));
  // A turn drafts no further than it may generate.
  const end = tokens.length + depth;
  const exact = { ...settings, ctx: Math.max(settings.ctx ?? 0, end), draft: depth, exact: true };
  return withEngine(host, checkpoint, planModel(checkpoint, exact, false), exact, (engine) =>
    judgeDrafts(engine, tokens, drafts, end),
  );
}
