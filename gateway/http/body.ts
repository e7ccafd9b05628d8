// Reads the JSON of every POST, within the limits, before its route sees it.
import type { MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { matchedRoutes } from "hono/route";
import { messageOf } from "../../launcher/errors.ts";
import type { Service } from "../service.ts";
import type { Env } from "./context.ts";
import { ApiError, quoted } from "./errors.ts";
import { REQUEST_LIMITS } from "./limits.ts";

const LONE_SURROGATE = /\p{Surrogate}/u;

function checkValue(value: unknown, depth: number): void {
  if (typeof value === "string" && LONE_SURROGATE.test(value)) throw new Error("it has half of a surrogate pair");
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error("it has a number that is too large");
  if (typeof value !== "object" || value === null) return;
  if (depth === REQUEST_LIMITS.nesting) throw new Error(`it is nested deeper than ${REQUEST_LIMITS.nesting} levels`);
  for (const item of Array.isArray(value) ? value : Object.entries(value).flat()) checkValue(item, depth + 1);
}

/** JSON that the code after it may recurse into, and encode again. */
export function parseJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  checkValue(value, 0);
  return value;
}

function charsetOf(bytes: Uint8Array, contentType = ""): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  return (bytes[0] === 0xef ? undefined : /;\s*charset="?([^\s";]+)/i.exec(contentType)?.[1]) ?? "utf-8";
}

function decode(bytes: Uint8Array, charset: string): string {
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    throw new ApiError(400, "invalid_json", `The body can't be read as ${quoted(charset)} text. Send JSON in UTF-8.`);
  }
}

/** No more bodies over `smallBytes`, or of unknown length, are held at once than the sessions and the queue take requests. */
export function fewLargeBodies(service: Service, smallBytes: number): MiddlewareHandler<Env> {
  const { capacity, max_queue } = service.status().scheduler;
  let held = 0;
  return async (c, next) => {
    const bytes = c.req.header("transfer-encoding") ? Infinity : Number(c.req.header("content-length") ?? 0);
    if (bytes <= smallBytes) return next();
    if (held === capacity + max_queue)
      throw new ApiError(429, "queue_full", `${held} large requests are open. Try again, or raise --max-queue.`);
    held++;
    await next().finally(() => held--);
  };
}

export function readBody(maxBytes: number): MiddlewareHandler<Env> {
  const limit = bodyLimit({
    maxSize: maxBytes,
    onError: () => {
      const message = `The body is larger than ${maxBytes} bytes. Send less, or raise --max-body.`;
      throw new ApiError(400, "request_too_large", message);
    },
  });
  return async (c, next) => {
    if (c.req.method !== "POST" || !matchedRoutes(c).some(({ method }) => method === "POST")) return next();
    await limit(c, async () => {});
    const bytes = new Uint8Array(await c.req.arrayBuffer());
    const text = decode(bytes, charsetOf(bytes, c.req.header("content-type")));
    try {
      if (text) c.set("body", parseJson(text));
    } catch (error) {
      throw new ApiError(400, "invalid_json", `The body is not usable JSON: ${messageOf(error)}.`);
    }
    // So that `c.req.json()` reads the same text.
    Object.assign(c.req.bodyCache, { text: Promise.resolve(text) });
    return next();
  };
}
