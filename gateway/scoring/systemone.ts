// POST /v1/systemone: typed questions about a state, each answered with probabilities.
import { z } from "zod";
import { isRecord } from "../../launcher/files.ts";
import { named } from "./named.ts";
import { contextText, likeliest, questionText, rounded, type Scorer } from "./scorer.ts";

const MAX_QUESTIONS = 64;
const MAX_OPTIONS = 255;

const content = z.union(
  [z.string(), z.array(z.unknown()), z.custom<Record<string, unknown>>(isRecord)],
  "expected text, an object or an array",
);
const instructions = content.nullish();

const question = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("noul"),
    instructions,
    criteria: z.strictObject({ true: content.nullish(), false: content.nullish() }).nullish(),
  }),
  z.object({ type: z.literal("choice"), instructions, criteria: named(content.nullable(), MAX_OPTIONS) }),
  z.object({ type: z.literal("score"), instructions, criteria: z.array(content).min(1).max(MAX_OPTIONS) }),
]);

export const systemOneBody = z.object({
  state: content.refine((state) => textOf(state) !== "", "expected some text"),
  questions: named(question, MAX_QUESTIONS),
  normalize: z.enum(["sum", "mean"]).nullish(),
  pin_state: z.boolean().nullish(),
  prefix: z.string().nullish(),
  cache_slot: z.int().min(0).nullish(),
});

type Question = z.infer<typeof question>;

function textOf(value: unknown): string {
  return typeof value === "string" ? value.trim() : value == null ? "" : JSON.stringify(value);
}

function wording({ type, instructions, criteria }: Question): { text: string; options: string[] } {
  const lines = (fallback: string, rest: string[]): string => [textOf(instructions) || fallback, ...rest].join("\n");
  if (type === "noul") {
    const meanings = Object.entries({ yes: textOf(criteria?.true), no: textOf(criteria?.false) });
    const given = meanings.filter(([, meaning]) => meaning).map(([option, meaning]) => `${option}: ${meaning}`);
    return { text: lines("Is this true?", [...given, "Answer yes or no."]), options: ["yes", "no"] };
  }
  if (type === "choice") {
    const listed = Object.entries(criteria).map(
      ([label, about]) => `- ${label}${textOf(about) && `: ${textOf(about)}`}`,
    );
    const text = lines("Which of the following applies?", ["Options:", ...listed, "Answer with one of the options."]);
    return { text, options: Object.keys(criteria) };
  }
  const levels = criteria.map((about, index) => `${index + 1}: ${textOf(about)}`);
  const text = lines("Rate this on the scale below.", ["Scale:", ...levels, "Answer with the number."]);
  return { text, options: criteria.map((_, index) => String(index + 1)) };
}

function answerOf({ type, criteria }: Question, scores: readonly { p: number }[]): object {
  const chances = scores.map(({ p }) => p);
  if (type === "noul") return { type, noul: rounded(chances[0] ?? 0) };
  // A scale's levels count from 0, though the model sees them from 1.
  const labels = Object.keys(criteria);
  const probabilities = Object.fromEntries(labels.map((label, index) => [label, rounded(chances[index] ?? 0)]));
  const count = labels.length;
  const confidence = count === 1 ? 1 : rounded((count * Math.max(...chances) - 1) / (count - 1));
  if (type === "choice") return { type, choice: labels[likeliest(scores)], probabilities, confidence };
  const score = rounded(chances.reduce((sum, p, level) => sum + p * level, 0));
  return { type, score, legend: { ...criteria }, probabilities, confidence };
}

export async function answerSystemOne(scorer: Scorer, body: z.infer<typeof systemOneBody>): Promise<object> {
  const prefix = textOf(body.prefix) && `${textOf(body.prefix)}\n\n`;
  const context = prefix + contextText(textOf(body.state));
  const asked = Object.entries(body.questions).map(([id, question]) => ({ id, question, ...wording(question) }));
  const open = asked.filter(({ options }) => options.length > 1);
  if (open[0]) {
    const first = context + questionText(open[0].text);
    if (prefix) await scorer.keep(prefix, first);
    if (body.pin_state ?? (open.length > 1 || !prefix)) await scorer.keep(context, first);
  }
  const answers: [string, object][] = [];
  for (const { id, question, text, options } of asked) {
    const continuations = options.map((option) => ` ${option}`);
    const scores =
      options.length > 1
        ? await scorer.score(context + questionText(text), continuations, body.normalize ?? "sum")
        : [{ p: 1 }];
    answers.push([id, answerOf(question, scores)]);
  }
  return {
    answers: Object.fromEntries(answers),
    usage: { input_tokens: scorer.longestPrompt, output_tokens: scorer.readTokens, cost: 0 },
  };
}
