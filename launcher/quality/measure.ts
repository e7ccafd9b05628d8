// The exact run and the measured one take turns, so that only one copy of the model is ever in memory.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withEngine } from "../engine/client.ts";
import { Refusal } from "../errors.ts";
import { discardingAfter } from "../files.ts";
import type { Host } from "../host.ts";
import { LAYOUT } from "../limits.ts";
import { budgetBytes } from "../model/budget.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, planModel, shortfall } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { Divergence, type Quality } from "./divergence.ts";
import { appendRow, readRow } from "./logits-file.ts";

/** The engine's rows, and as many again for the rows that the launcher has yet to collect. */
const ROWS_IN_MEMORY = 2 * LAYOUT.logitRows;

/** Gives the logits after each token but the last of each piece, in order. */
export type Predictor = (onRow: (logits: Float32Array) => void) => Promise<void>;

/** Pieces of at most `context` tokens. A last token by itself is dropped, since it predicts nothing. */
export function piecesOf(ids: readonly number[], context: number): number[][] {
  if (context < 2) throw new Refusal("A context of 1 token predicts nothing. Raise --ctx.");
  const count = Math.ceil((ids.length - 1) / context);
  return Array.from({ length: count }, (_, piece) => ids.slice(piece * context, (piece + 1) * context));
}

function planWithLogits(checkpoint: Checkpoint, settings: Settings): Plan {
  const [budget, logits] = [budgetBytes(settings.ram), ROWS_IN_MEMORY * 4 * checkpoint.sizes.logits];
  const plan = planModel(checkpoint, { ...settings, ram: Math.max(1, budget - logits) / 1e9 }, true);
  return { ...plan, ram_bytes: plan.ram_bytes + logits, budget_bytes: budget };
}

/** Plans at once, so that settings are refused before any run. */
export function enginePredictor(
  host: Host,
  checkpoint: Checkpoint,
  pieces: readonly number[][],
  settings: Settings,
): Predictor {
  const plan = planWithLogits(checkpoint, { ...settings, ctx: pieces[0]?.length });
  if (!plan.fits) {
    const subject = settings.quant ? "" : " This is the run on the weights as stored, which --quant leaves alone.";
    throw new Refusal(shortfall(plan) + subject);
  }
  return (onLogits) =>
    withEngine(host, checkpoint, plan, settings, async (engine) => {
      for (const piece of pieces) await engine.generate({ prompt: piece.slice(0, -1), maxTokens: 0, onLogits });
    });
}

/** Runs `exact` once, and lets `use` compare other predictors with it. */
export function withReference<Result>(
  pieces: readonly number[][],
  exact: Predictor,
  use: (compare: (measured: Predictor) => Promise<Quality>) => Promise<Result>,
): Promise<Result> {
  const following = pieces.flatMap((piece) => piece.slice(1));
  const folder = mkdtempSync(join(tmpdir(), "coli-quality-"));
  const path = join(folder, "exact.f32");
  return discardingAfter(folder, async () => {
    await exact((row) => appendRow(path, row));
    return use(async (measured) => {
      const divergence = new Divergence();
      let position = 0;
      await measured((row) =>
        divergence.add(readRow(path, position, row.length), row, following[position++] as number),
      );
      return divergence.result();
    });
  });
}
