import { isUtf8 } from "node:buffer";
import type { Logprobs } from "../../../launcher/engine/turn.ts";
import type { Conversations } from "../../conversation.ts";

/** The first token of a prompt has no log-probability. */
export interface Scored {
  readonly id: number;
  readonly logprobs: Logprobs | undefined;
}

/** OpenAI's value for a token too unlikely to tell. JSON has no infinity. */
const FLOOR = -9999;

function finite(logprob: number): number {
  return Math.max(logprob, FLOOR);
}

/** A token's text. Part of a character is spelt as OpenAI spells it, and a token without bytes by its id. */
function label(id: number, bytes: Uint8Array): string {
  if (bytes.length === 0) return `token_id:${id}`;
  const buffer = Buffer.from(bytes);
  return isUtf8(buffer) ? buffer.toString() : `bytes:${buffer.toString("hex").replace(/../g, "\\x$&")}`;
}

export function chatLogprobs(conversations: Conversations, tokens: readonly Scored[]): object {
  function entry(id: number, logprob = FLOOR): object {
    const bytes = conversations.tokenBytes(id);
    return { token: label(id, bytes), logprob: finite(logprob), bytes: [...bytes] };
  }
  const content = tokens.map(({ id, logprobs }) => ({
    ...entry(id, logprobs?.logprob),
    top_logprobs: logprobs?.top.map((other) => entry(other.id, other.logprob)) ?? [],
  }));
  return { content, refusal: null };
}

/** The older form, of columns. It follows the text as it is sent, to say at which character each token starts. */
export class CompletionLogprobs {
  private readonly decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  private offset = 0;

  constructor(private readonly conversations: Conversations) {}

  /** `text` is what these tokens added. Special tokens, and a tokenizer's own first space, are not in it. */
  columns(tokens: readonly Scored[], text: string): object {
    const labelOf = (id: number): string => label(id, this.conversations.tokenBytes(id));
    let [at, offset] = [0, this.offset];
    const text_offset = tokens.map(({ id }) => {
      const start = offset;
      const piece = this.decoder.decode(this.conversations.tokenBytes(id), { stream: true });
      const found = [piece, piece.trimStart()].find((each) => text.startsWith(each, at)) ?? "";
      at += found.length;
      offset += [...found].length;
      return start;
    });
    this.offset += [...text].length;
    return {
      tokens: tokens.map(({ id }) => labelOf(id)),
      token_logprobs: tokens.map(({ logprobs }) => (logprobs ? finite(logprobs.logprob) : null)),
      top_logprobs: tokens.map(({ id, logprobs }) => {
        if (!logprobs) return null;
        const all = [...logprobs.top, { id, logprob: logprobs.logprob }];
        return Object.fromEntries(all.map((each) => [labelOf(each.id), finite(each.logprob)]));
      }),
      text_offset,
    };
  }
}
