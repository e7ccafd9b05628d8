// How likely the model finds each of a few continuations of a text. Nothing is generated.
import { Refusal } from "../../launcher/errors.ts";
import type { TextCodec } from "../../launcher/text/tokenizer.ts";
import type { Metrics } from "../http/metrics.ts";
import { sharedLength } from "../scheduler/prefixes.ts";
import { type Job, type Outcome, type Service, ServiceError } from "../service.ts";
import { refuseOverlong } from "../text/overlong.ts";

export type Normalize = "sum" | "mean";

export interface Score {
  /** The softmax over the continuations. */
  readonly p: number;
  readonly logprob: number;
  readonly tokens: number;
}

/** So much of a text's end is tokenized again with each continuation, to see which of its tokens merge with it. */
const SEAM_CHARACTERS = 256;

/** One for a request. Its jobs follow each other, so it takes one place in the queue however many options it has. */
export class Scorer {
  /** In tokens, without a continuation. */
  longestPrompt = 0;
  readTokens = 0;
  queuedSeconds = 0;
  /** What the tokenizer puts ahead of any text, such as BOS. */
  private readonly opening: readonly number[];
  private stableLength: number | undefined;

  constructor(
    private readonly service: Service,
    private readonly codec: Pick<TextCodec, "encodeText" | "encodePrompt">,
    private readonly common: Pick<Job, "slot" | "signal">,
    private readonly metrics: Metrics,
  ) {
    const [empty = [], filled = []] = ["", "a"].map((text) => codec.encodePrompt(text, { raw: true }));
    this.opening = empty.slice(0, sharedLength(empty, filled));
  }

  /** Later texts begin with `start`, as `text` does, so a recurrent model should be able to return to its end. */
  async keep(start: string, text: string): Promise<void> {
    const whole = this.encode(text);
    const { stableLength } = this;
    this.requireRoom(whole.length);
    // A job names one such point, so an earlier one gets a job of its own.
    if (stableLength) await this.read({ prompt: whole.slice(0, stableLength + 1), stableLength });
    this.stableLength = sharedLength(this.encode(start), whole);
  }

  async score(text: string, continuations: readonly string[], normalize: Normalize): Promise<Score[]> {
    const prefix = this.encode(text);
    const endings = this.endingsOf(text, prefix, continuations);
    // All are scored from the first token that any of them changes, or their sums would not be of the same text.
    const from = Math.min(...endings.map(({ kept }) => kept));
    const tails = endings.map(({ kept, ids }) => [...prefix.slice(from, kept), ...ids]);
    const lost = tails.findIndex((tail) => tail.length === 0);
    if (lost >= 0) throw new Refusal(`The option ${JSON.stringify(continuations[lost]?.trim())} has no tokens.`);
    this.requireRoom(from + Math.max(...tails.map((tail) => tail.length)));
    this.longestPrompt = Math.max(this.longestPrompt, prefix.length);

    const sums: Omit<Score, "p">[] = [];
    for (const tail of tails) {
      const prompt = [...prefix.slice(0, from), ...tail];
      const { echo } = await this.read({ prompt, echoFrom: from, stableLength: this.stableLength });
      sums.push({ logprob: echo.reduce((sum, { logprob }) => sum + logprob, 0), tokens: tail.length });
      this.readTokens += tail.length;
    }
    const scores = sums.map(({ logprob, tokens }) => (normalize === "mean" ? logprob / tokens : logprob));
    const weights = scores.map((score) => Math.exp(score - Math.max(...scores)));
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    return sums.map((sum, index) => ({ ...sum, p: (weights[index] ?? 0) / total }));
  }

  private encode(text: string): number[] {
    refuseOverlong(text, this.service.plan.context, (slice) => this.codec.encodeText(slice));
    return [...this.opening, ...this.codec.encodeText(text)];
  }

  /** For each continuation, how many of the prefix's tokens stay, and those that follow them. */
  private endingsOf(
    text: string,
    prefix: number[],
    continuations: readonly string[],
  ): { kept: number; ids: number[] }[] {
    const seam = text.slice(-SEAM_CHARACTERS);
    const alone = this.codec.encodeText(seam);
    const agreeing = sharedLength(alone.toReversed(), prefix.toReversed());
    return continuations.map((continuation) => {
      const joined = this.codec.encodeText(seam + continuation);
      const same = sharedLength(alone, joined);
      const changed = alone.length - same;
      if (changed < agreeing) return { kept: prefix.length - changed, ids: joined.slice(same) };
      const whole = this.encode(text + continuation);
      const kept = sharedLength(prefix, whole);
      return { kept, ids: whole.slice(kept) };
    });
  }

  private requireRoom(tokens: number): void {
    const { context } = this.service.plan;
    if (tokens <= context) return;
    const message = `The text and its option have ${tokens} tokens, and the context has ${context}. Shorten the text or raise --ctx.`;
    throw new ServiceError("context_length_exceeded", message);
  }

  private async read(job: Pick<Job, "prompt" | "echoFrom" | "stableLength">): Promise<Outcome> {
    const generation = await this.service.submit({ ...job, ...this.common, maxTokens: 0 });
    this.queuedSeconds += generation.queuedSeconds;
    const timer = this.metrics.admitted(generation.queuedSeconds);
    return generation.outcome().finally(() => timer.end());
  }
}

export function likeliest(scores: readonly { readonly p: number }[]): number {
  const most = Math.max(...scores.map(({ p }) => p));
  return scores.findIndex(({ p }) => p === most);
}

export function rounded(value: number): number {
  return Number(value.toFixed(6));
}

export function contextText(state: string): string {
  return state === "" ? "" : `Context:\n${state}\n\n`;
}

export function questionText(question: string): string {
  return `${question === "" ? "" : `Question: ${question}\n`}Answer:`;
}
