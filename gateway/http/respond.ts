// Sends a reply, whole or as server-sent events.
import type { Ending, Part, Reply, ToolCall } from "../conversation.ts";
import type { Exchange, Gateway } from "./context.ts";
import { type ApiError, apiErrorOf } from "./errors.ts";
import { SERVER_LIMITS } from "./limits.ts";

/** One API's spelling of one reply. Each string is whole events, or empty. */
export interface EventWriter {
  readonly opening: string;
  readonly keepAlive: string;
  part(part: Part): string;
  end(ending: Ending): string;
  fail(error: ApiError): string;
}

export interface Answer {
  readonly reply: Reply;
  /** Ends the reply at its first tool call. */
  readonly oneCall?: boolean | undefined;
  /** Throws for a call that the client must not get. */
  readonly checkCall?: (call: ToolCall) => void;
}

async function drain(
  { metrics }: Gateway,
  { reply, oneCall, checkCall }: Answer,
  take: (part: Part) => void,
): Promise<Ending> {
  const timer = metrics.admitted(reply.queuedSeconds);
  let cut = false;
  try {
    for await (const part of reply) {
      timer.output();
      if (part.type === "toolCall") checkCall?.(part.call);
      take(part);
      cut = oneCall === true && part.type === "toolCall";
      if (cut) break;
    }
    const ending = await reply.ending();
    return cut ? { ...ending, reason: "toolCalls" } : ending;
  } finally {
    timer.end();
  }
}

function reportWait(c: Exchange, { queuedSeconds }: Reply): void {
  c.env.outgoing.setHeader("x-colibri-queue-wait-ms", Math.round(queuedSeconds * 1000));
}

export async function sendWhole(
  c: Exchange,
  gateway: Gateway,
  answer: Answer,
  spell: (parts: readonly Part[], ending: Ending) => object,
): Promise<Response> {
  reportWait(c, answer.reply);
  const parts: Part[] = [];
  const ending = await drain(gateway, answer, (part) => parts.push(part));
  return c.json(spell(parts, ending));
}

/**
 * Writes to Node's response itself, so a token costs one write and no web stream. It never waits for a slow reader,
 * who would hold a session: at worst one reply lies in the socket's buffer.
 */
export async function sendEvents(
  c: Exchange,
  gateway: Gateway,
  answer: Answer,
  writer: EventWriter,
): Promise<Response> {
  const { outgoing } = c.env;
  reportWait(c, answer.reply);
  outgoing.writeHead(200, { "Content-Type": "text/event-stream; charset=utf-8", "X-Accel-Buffering": "no" });
  const silence = setInterval(() => outgoing.write(writer.keepAlive), SERVER_LIMITS.keepAliveSeconds * 1000);
  if (writer.opening) outgoing.write(writer.opening);
  else outgoing.flushHeaders();
  try {
    const ending = await drain(gateway, answer, (part) => {
      const events = writer.part(part);
      if (!events) return;
      outgoing.write(events);
      silence.refresh();
    });
    outgoing.end(writer.end(ending));
  } catch (error) {
    outgoing.end(c.req.raw.signal.aborted ? "" : writer.fail(apiErrorOf(error)));
  } finally {
    clearInterval(silence);
  }
  return c.body(null);
}

export function textOf(parts: readonly Part[], type: "text" | "reasoning"): string {
  return parts.map((part) => (part.type === type ? part.text : "")).join("");
}
