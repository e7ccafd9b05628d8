// POST /v1/completions
import { z } from "zod";
import type { Ending, Part, Reply } from "../../conversation.ts";
import type { Exchange, Gateway } from "../context.ts";
import { invalid } from "../errors.ts";
import { type RequestForm, readFields } from "../fields.ts";
import { type EventWriter, sendEvents, sendWhole } from "../respond.ts";
import { CompletionLogprobs, type Scored } from "./logprobs.ts";
import {
  Chunks,
  errorEvent,
  FINISH_REASONS,
  HARMLESS,
  heading,
  openAiFields,
  openAiRequest,
  topLogprobs,
  UNIMPLEMENTED,
  usageOf,
} from "./shared.ts";

type Prompt = string | number[];

function isPrompt(value: unknown): value is Prompt {
  return typeof value === "string" || (Array.isArray(value) && value.every(Number.isInteger));
}

const schema = openAiFields.extend({
  prompt: z.preprocess(
    (value) => (Array.isArray(value) && value.length === 1 && isPrompt(value[0]) ? value[0] : value),
    z
      .custom<Prompt>(isPrompt, "must be one string or one list of token ids. Send several prompts one by one")
      .refine((prompt) => prompt.length > 0, "must not be empty"),
  ),
  echo: z.boolean().optional(),
  logprobs: z.preprocess((value) => (value === false ? undefined : value), topLogprobs.optional()).optional(),
});

type Fields = z.output<typeof schema>;

const FORM: RequestForm<Fields> = {
  schema,
  unimplemented: { ...UNIMPLEMENTED, tools: [[]], top_logprobs: [0] },
  harmless: HARMLESS,
};

/** Gathers parts into the next choice. */
class Choices {
  private text: string;
  private scored: Scored[] = [];
  private readonly logprobs: CompletionLogprobs | undefined;
  /** The prompt's log-probabilities come last, and must be sent first. */
  readonly waitsForEnd: boolean;

  constructor(
    { conversations }: Gateway,
    { prompt, echo, logprobs }: Fields,
    private readonly reply: Reply,
  ) {
    const spell = (ids: number[]): string => Buffer.concat(ids.map((id) => conversations.tokenBytes(id))).toString();
    this.text = !echo ? "" : typeof prompt === "string" ? prompt : spell(prompt);
    this.logprobs = logprobs === undefined ? undefined : new CompletionLogprobs(conversations);
    this.waitsForEnd = echo === true && logprobs !== undefined;
  }

  add(part: Part): void {
    if (part.type === "logprobs") this.scored.push(part);
    else if (part.type !== "toolCall") this.text += part.text;
  }

  take(ending?: Ending): object {
    const echoed = this.waitsForEnd ? this.reply.prompt.map((id, at) => ({ id, logprobs: ending?.echo[at - 1] })) : [];
    const { text, scored } = this;
    this.text = "";
    this.scored = [];
    return {
      index: 0,
      text,
      logprobs: this.logprobs?.columns([...echoed, ...scored], text) ?? null,
      finish_reason: ending ? FINISH_REASONS[ending.reason] : null,
    };
  }
}

function events(chunks: Chunks, choices: Choices, reply: Reply): EventWriter {
  return {
    opening: "",
    keepAlive: chunks.choice({ index: 0, text: "", logprobs: null, finish_reason: null }),
    part(part) {
      choices.add(part);
      return choices.waitsForEnd || part.type === "logprobs" ? "" : chunks.choice(choices.take());
    },
    end: (ending) => chunks.choice(choices.take(ending)) + chunks.done(usageOf(reply, ending)),
    fail: errorEvent,
  };
}

export async function completion(c: Exchange, gateway: Gateway): Promise<Response> {
  const fields = readFields(c, FORM);
  const request = openAiRequest(c, gateway, fields);
  const { prompt, logprobs, echo } = fields;
  const { vocabulary } = gateway.service.checkpoint.sizes;
  const bad = typeof prompt === "string" ? undefined : prompt.find((id) => id < 0 || id >= vocabulary);
  if (bad !== undefined) throw invalid("prompt", `has the token id ${bad}, but ids are from 0 to ${vocabulary - 1}.`);
  const echoFrom = echo && logprobs !== undefined ? 1 : undefined;
  const reply = await gateway.conversations.complete({ ...request, prompt, logprobs, echoFrom });
  const head = heading(gateway, "cmpl-", "text_completion");
  const choices = new Choices(gateway, fields, reply);
  if (fields.stream) return sendEvents(c, gateway, { reply }, events(new Chunks(head, fields), choices, reply));
  return sendWhole(c, gateway, { reply }, (parts, ending) => {
    for (const part of parts) choices.add(part);
    return { ...head, choices: [choices.take(ending)], usage: usageOf(reply, ending) };
  });
}
