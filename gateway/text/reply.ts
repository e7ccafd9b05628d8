// A generation's tokens, read as the parts of a reply.
import { markersOf } from "../../launcher/reply-syntax.ts";
import type { TextCodec } from "../../launcher/text/tokenizer.ts";
import type { Part, Reply } from "../conversation.ts";
import type { Generation } from "../service.ts";
import { type Reading, ReplyParser } from "./reply-parser.ts";

export interface TokenText {
  /** The whole characters that this token completes. */
  push(id: number, inCall?: boolean): string;
  end(): string;
}

/** Special tokens are skipped, except those that the reply's markers are made of, and those in a call's arguments. */
export function tokenText(codec: TextCodec, { syntax, calls }: Reading): TokenText {
  const markers = markersOf({ ...syntax, tools: calls && [calls.syntax] }).join("\n");
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  return {
    push(id, inCall) {
      const bytes = codec.tokenBytes(id);
      const skipped = !inCall && codec.isSpecial(id) && !markers.includes(Buffer.from(bytes).toString());
      return skipped ? "" : decoder.decode(bytes, { stream: true });
    },
    end: () => decoder.decode(),
  };
}

export interface Turn {
  readonly prompt: readonly number[];
  /** So many of its last tokens belong to the reply. */
  readonly begun: number;
  readonly reading: Reading;
  /** The reply is a text of its own, so a space that only marks the start of its first word is dropped. */
  readonly fresh: boolean;
  onEnd(): void;
}

export function readReply(
  codec: TextCodec,
  generation: Generation,
  { prompt, begun, reading, fresh, onEnd }: Turn,
): Reply {
  const parser = new ReplyParser(reading);
  const decoder = tokenText(codec, reading);
  let [completionTokens, reasoningTokens, called] = [0, 0, false];

  function textOf(id: number): string {
    const text = decoder.push(id, parser.isCalling);
    const first = fresh && begun === 0 && completionTokens === 0;
    return first && text.startsWith(" ") && !codec.decode([id]).startsWith(" ") ? text.slice(1) : text;
  }

  function noted(parts: Part[]): Part[] {
    called ||= parts.some(({ type }) => type === "toolCall");
    return parts;
  }

  return {
    prompt,
    queuedSeconds: generation.queuedSeconds,
    async *[Symbol.asyncIterator]() {
      try {
        const opening = parser.push(
          prompt
            .slice(prompt.length - begun)
            .map(textOf)
            .join(""),
        );
        for await (const { id, logprobs } of generation) {
          const wasThinking = parser.isThinking;
          const parts = noted([...opening.splice(0), ...parser.push(textOf(id))]);
          completionTokens++;
          if (wasThinking || parser.isThinking) reasoningTokens++;
          // The engine should not run on while the caller reads.
          if (parser.stopString !== undefined) generation.stop();
          if (logprobs) yield { type: "logprobs", id, logprobs };
          for (const part of parts) yield part;
          if (parser.stopString !== undefined) break;
        }
        yield* noted([...opening, ...parser.push(decoder.end()), ...parser.end()]);
      } finally {
        onEnd();
      }
    },
    async ending() {
      const outcome = await generation.outcome();
      const { stopString } = parser;
      const reason =
        stopString !== undefined ? "stop" : outcome.reason === "stop" && called ? "toolCalls" : outcome.reason;
      return { ...outcome, reason, stopString, completionTokens, reasoningTokens };
    },
  };
}
