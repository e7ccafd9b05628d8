// Says where in the forward pass a failed case first goes wrong.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { EngineClient } from "../engine/client.ts";
import { ACTIVATIONS, readActivations } from "./activations.ts";
import { type OracleCase, recordCommand } from "./cases.ts";
import { type Comparison, compareActivations } from "./compare.ts";
import { itemAt, wrongProcessor } from "./diagnose-media.ts";
import type { CasePrompt } from "./prompt.ts";

export interface Divergence {
  /** Counted from 0, as in tensor names. */
  readonly layer?: number;
  readonly point: Comparison["point"] | "head" | "decoding" | "processor" | "tower";
  /** The image or sound that was processed, or that `position` lies in. */
  readonly file?: string;
  readonly side?: Comparison["side"];
  /** For an input it is the residual block, which made it. */
  readonly block?: string;
  readonly position?: number | undefined;
  readonly error?: number;
  readonly relative_error?: number;
  /** At the recorded point before this one. */
  readonly previous_error?: number | undefined;
}

export interface Diagnosis {
  readonly diagnosis: string;
  readonly divergence?: Divergence;
}

/** A point this far off can't be followed by one that agrees, unless the reference draws a block's edge elsewhere. */
const CANNOT_HEAL = 0.02;

const disagrees = (point: Comparison | undefined): boolean => point?.position !== undefined;

function firstWrong(points: readonly Comparison[]): number {
  return points.findIndex((point, index) => {
    // A norm that one side counts as part of the block moves its input, its output or both.
    const healed = points.slice(index + 1, index + 3).some((next) => !disagrees(next) && next.point !== "final");
    const isEdge = healed && point.relative_error > CANNOT_HEAL && point.relative_error < Infinity;
    return disagrees(point) && !isEdge;
  });
}

function placeOf({ layer, point }: Comparison): string {
  if (point === "embedding") return "the embedding";
  if (point === "final") return "the final norm";
  return `layer ${layer}, ${point === "feedForward" ? "feed-forward" : "mixer"}`;
}

function amountOf({ error, relative_error: share, position }: Comparison): string {
  const percent = Number((100 * share).toPrecision(2));
  const amount = error === Infinity ? "not finite" : `off by ${Number(error.toPrecision(2))}, ${percent}% of its size,`;
  return `${amount} from position ${position}`;
}

function explain(all: readonly Comparison[], wrong: Comparison, previous: Comparison | undefined): Diagnosis {
  const { layer, point, side, position, error, relative_error } = wrong;
  const isOfBlock = side === "output" && point !== "final";
  const block = isOfBlock ? wrong.block : (all.at(-1) as Comparison).block;
  const between = all.slice(previous ? all.indexOf(previous) + 1 : 0, all.indexOf(wrong));
  const unseen = new Set(
    between.filter((each) => !each.recorded).map((each) => `\`${each.block}\` in layer ${each.layer}`),
  );

  const parts = [
    `${placeOf(wrong)}${point === "embedding" || point === "final" ? "" : ` \`${wrong.block}\``}: ${side} ${amountOf(wrong)}`,
  ];
  if (previous && !disagrees(previous)) {
    const isOwn = previous.layer === layer && previous.point === point;
    const what = isOwn ? "its input" : `the ${previous.side} of ${placeOf(previous).replace(", ", "'s ")}`;
    parts.push(`${what} agreed within ${previous.error.toExponential(0)}`);
  }
  const suspects = [...(isOfBlock ? [] : [`the residual \`${block}\` and its norm`]), ...unseen];
  if (suspects.length > 0) parts.push(`look at ${suspects.join(", and at ")}`);
  const inLayer = point !== "embedding" && point !== "final" && { layer };
  return {
    diagnosis: `First wrong: ${parts.join("; ")}.`,
    divergence: { ...inLayer, point, side, block, position, error, relative_error, previous_error: previous?.error },
  };
}

/** Within an image or a sound, an embedding is a tower's row, and a block may treat its rows apart from text. */
function explainWithin(item: NonNullable<ReturnType<typeof itemAt>>, wrong: Comparison, found: Diagnosis): Diagnosis {
  const { modality, file } = item;
  const { position = 0, error, relative_error } = wrong;
  // By the start of an image's second line, every axis has moved.
  const isEarly = position - item.position <= item.layout[2];
  const hint = isEarly ? `, so look at how ${modality} rows are positioned and routed` : "";
  const row = `row ${position - item.position} of ${file}`;
  return wrong.point === "embedding"
    ? {
        diagnosis: `First wrong: the ${modality} tower: output ${amountOf(wrong)}, ${row}; the processor's values agreed.`,
        divergence: { point: "tower", file, position, error, relative_error },
      }
    : {
        diagnosis: `${found.diagnosis} That position is ${row}${hint}.`,
        divergence: { ...(found.divergence as Divergence), file },
      };
}

export async function diagnose(
  engine: EngineClient,
  oracle: OracleCase,
  given: CasePrompt,
  logitsAgree: boolean,
): Promise<Diagnosis> {
  const path = join(oracle.folder, ACTIVATIONS);
  const activations = readActivations(path, oracle.expected.prompt_ids);
  const processor = activations && wrongProcessor(oracle, given.media, activations);
  if (processor) return processor;
  const all = activations ? await compareActivations(engine, given, activations) : [];
  const points = all.filter(({ recorded }) => recorded);
  if (points.length === 0) {
    const cause = existsSync(path)
      ? `${ACTIVATIONS} is damaged, or is for another case`
      : "The case has no activations";
    return { diagnosis: `${cause}. To find the wrong layer, record them with ${recordCommand(oracle.folder)}.` };
  }
  const index = firstWrong(points);
  const wrong = points[index];
  if (wrong) {
    const found = explain(all, wrong, points[index - 1]);
    const item = itemAt(oracle, given.media, wrong.position as number);
    return item ? explainWithin(item, wrong, found) : found;
  }
  const agreed = `Every ${points.length < all.filter(({ point }) => point !== "beforeMixer").length ? "recorded " : ""}layer agrees on the prompt`;
  return logitsAgree
    ? {
        diagnosis: `${agreed}, and so do the logits, so the decoding steps are at fault: look at the state that blocks keep.`,
        divergence: { point: "decoding" },
      }
    : {
        diagnosis: `${agreed}, so the head is at fault: look at its weights, tying and scale.`,
        divergence: { point: "head" },
      };
}
