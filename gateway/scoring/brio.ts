// POST /v1/brio, of Colibrì 1.x: one closed question, several, or the fields of a JSON object.
import { z } from "zod";
import { named } from "./named.ts";
import { contextText, type Normalize, questionText, rounded, type Scorer } from "./scorer.ts";

const MOST = 64;

const words = z.string().regex(/\S/, "expected some text");
const options = z
  .array(words)
  .min(2)
  .max(MOST)
  .refine((all) => new Set(all).size === all.length, "the options must be distinct");
const normalize = z.enum(["sum", "mean"]).nullish();
const message = z.object({
  role: z.string(),
  content: z.union([z.string(), z.array(z.object({ type: z.literal("text"), text: z.string() }))]).nullish(),
});

export const brioBody = z
  .object({
    model: z.string(),
    state: z.string().nullish(),
    messages: z.array(message).min(1).nullish(),
    normalize,
    cache_slot: z.int().min(0).nullish(),
    question: z.string().nullish(),
    options: options.nullish(),
    questions: z
      .array(z.object({ question: words, options, normalize }))
      .min(1)
      .max(MOST)
      .nullish(),
    task: z.string().nullish(),
    schema: named(options, MOST)
      .refine(
        (all) => Object.keys(all).every((name) => /^[^"\\\n]+$/.test(name)),
        "a field's name can't have quotes, backslashes or line breaks",
      )
      .nullish(),
  })
  .superRefine((body, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: "custom", path: [field], message });
    if ([body.options, body.questions, body.schema].filter(Boolean).length !== 1)
      refuse("options", "give exactly one of options, questions and schema");
    if (body.state && body.messages) refuse("messages", "give either state or messages");
    if (!body.state?.trim() && !body.messages && !(body.options && body.question?.trim()))
      refuse("state", "give the text to decide on, as state or messages");
    if (body.question && !body.options) refuse("question", "it goes only with options");
    if (body.task && !body.schema) refuse("task", "it goes only with schema");
  });

type Body = z.infer<typeof brioBody>;

interface Verdict {
  readonly answer: string;
  readonly entropy: number;
  readonly normalize: Normalize;
  /** The likeliest first. */
  readonly choices: readonly { option: string; p: number; logprob: number; mean_logprob: number; tokens: number }[];
}

function stateOf({ state, messages }: Body): string {
  if (!messages) return state ?? "";
  const textOf = ({ content }: z.infer<typeof message>): string =>
    Array.isArray(content) ? content.map(({ text }) => text).join("\n") : (content ?? "");
  return messages.map((entry) => `${entry.role}: ${textOf(entry)}`).join("\n");
}

/** As it stands between the quotes of a JSON string. */
function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

async function decide(
  scorer: Scorer,
  text: string,
  among: readonly string[],
  normalize: Normalize,
  spell = (option: string): string => ` ${option}`,
): Promise<Verdict> {
  const scores = await scorer.score(text, among.map(spell), normalize);
  const choices = scores
    .map(({ p, logprob, tokens }, at) => ({
      option: among[at] ?? "",
      p,
      logprob,
      mean_logprob: logprob / tokens,
      tokens,
    }))
    .sort((one, other) => other.p - one.p);
  const entropy = scores.reduce((sum, { p }) => (p > 0 ? sum - p * Math.log(p) : sum), 0) / Math.log(scores.length);
  return { answer: choices[0]?.option ?? "", entropy: rounded(entropy), normalize, choices };
}

async function answerForm(scorer: Scorer, body: Body): Promise<object> {
  const context = contextText(stateOf(body));
  const normalize = body.normalize ?? "sum";
  if (body.schema) {
    const task = context + (body.task ? `Task: ${body.task}\n` : "");
    const fields: { field: string; value: string; p?: number | undefined; entropy: number; choices: unknown }[] = [];
    await scorer.keep(context, `${task}{`);
    // Each field sees the values chosen before it.
    for (const [field, values] of Object.entries(body.schema)) {
      const filled = fields.map((earlier) => `"${escaped(earlier.field)}": "${escaped(earlier.value)}", `).join("");
      const text = `${task}{${filled}"${escaped(field)}": "`;
      const { answer, entropy, choices } = await decide(scorer, text, values, normalize, escaped);
      fields.push({ field, value: answer, p: choices[0]?.p, entropy, choices });
    }
    const json = Object.fromEntries(fields.map(({ field, value }) => [field, value]));
    return { object: "brio.schema", json, fields, normalize };
  }
  const first = context + questionText(body.questions?.[0]?.question ?? body.question ?? "");
  if (context) await scorer.keep(context, first);
  if (!body.questions)
    return { object: "brio.choice", ...(await decide(scorer, first, body.options ?? [], normalize)) };
  const answers: object[] = [];
  for (const { question, options, normalize: own } of body.questions)
    answers.push({ question, ...(await decide(scorer, context + questionText(question), options, own ?? normalize)) });
  return { object: "brio.answers", answers };
}

export async function answerBrio(scorer: Scorer, body: Body): Promise<object> {
  const answer = await answerForm(scorer, body);
  const { longestPrompt: prompt_tokens, readTokens: read_tokens } = scorer;
  const usage = { prompt_tokens, completion_tokens: 0, read_tokens, total_tokens: prompt_tokens + read_tokens };
  return { ...answer, usage };
}
