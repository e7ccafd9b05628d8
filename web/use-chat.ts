// One conversation, which lasts as long as the page.
import { useRef, useState } from "preact/hooks";
import type { Api, ChatMessage, Chunk } from "./api.ts";
import { type Attached, contentOf } from "./attachments.tsx";
import { messageOf } from "./format.ts";

/** A number that is left out is the server's default. */
export interface ChatSettings {
  readonly system: string;
  readonly temperature?: number | undefined;
  readonly top_p?: number | undefined;
  readonly max_tokens?: number | undefined;
  readonly seed?: number | undefined;
  readonly enable_thinking?: boolean | undefined;
}

export interface Exchange {
  readonly question: string;
  readonly files: readonly Attached[];
  readonly answer: string;
  readonly reasoning: string;
  /** The API's `finish_reason`, or "stopped" or "failed". Until then, the answer is still coming. */
  readonly ending?: string | undefined;
  readonly problem?: string | undefined;
  readonly tokens?: number | undefined;
  readonly seconds?: number | undefined;
}

export interface Conversation {
  readonly exchanges: readonly Exchange[];
  readonly isBusy: boolean;
  send(question: string, files: readonly Attached[], settings: ChatSettings): Promise<void>;
  stop(): void;
  clear(): void;
}

function withChunk(exchange: Exchange, { choices, usage, error }: Chunk): Exchange {
  const { delta, finish_reason } = choices?.[0] ?? {};
  return {
    ...exchange,
    answer: exchange.answer + (delta?.content ?? ""),
    reasoning: exchange.reasoning + (delta?.reasoning_content ?? ""),
    ending: error ? "failed" : (finish_reason ?? exchange.ending),
    problem: error?.message ?? exchange.problem,
    tokens: usage?.completion_tokens ?? exchange.tokens,
  };
}

/** Many templates insist that roles alternate, so a question without an answer is left out. */
function messagesOf(system: string, earlier: readonly Exchange[], last: Exchange): ChatMessage[] {
  const answered = earlier.filter(({ answer }) => answer !== "");
  return [
    ...(system.trim() ? [{ role: "system", content: system } as const] : []),
    ...answered.flatMap(({ question, files, answer }): ChatMessage[] => [
      { role: "user", content: contentOf(question, files) },
      { role: "assistant", content: answer },
    ]),
    { role: "user", content: contentOf(last.question, last.files) },
  ];
}

export function useChat(api: Api, model: string): Conversation {
  const [exchanges, setExchanges] = useState<readonly Exchange[]>([]);
  const running = useRef<AbortController | null>(null);

  async function send(
    question: string,
    files: readonly Attached[],
    { system, ...sampling }: ChatSettings,
  ): Promise<void> {
    const abort = new AbortController();
    running.current = abort;
    const started = performance.now();
    let exchange: Exchange = { question, files, answer: "", reasoning: "" };
    const show = (): void => {
      if (running.current === abort) setExchanges([...exchanges, exchange]);
    };
    show();
    try {
      const request = { model, messages: messagesOf(system, exchanges, exchange), ...sampling };
      for await (const chunks of api.chat(request, abort.signal)) {
        exchange = chunks.reduce(withChunk, exchange);
        show();
      }
      if (!exchange.ending) throw new Error("The connection closed before the answer ended.");
    } catch (error) {
      const end = abort.signal.aborted ? { ending: "stopped" } : { ending: "failed", problem: messageOf(error) };
      exchange = { ...exchange, ...end };
    }
    exchange = { ...exchange, seconds: (performance.now() - started) / 1000 };
    show();
  }

  return {
    exchanges,
    isBusy: exchanges.some(({ seconds }) => seconds === undefined),
    send,
    stop: () => running.current?.abort(),
    clear() {
      running.current?.abort();
      running.current = null;
      setExchanges([]);
    },
  };
}
