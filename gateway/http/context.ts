import { randomUUID } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import type { Conversations } from "../conversation.ts";
import type { Service } from "../service.ts";
import type { Metrics } from "./metrics.ts";
import type { ServeOptions } from "./options.ts";

/** What other modules get to build their routes on. */
export interface ServerContext {
  readonly service: Service;
  readonly conversations: Conversations;
  readonly modelId: string;
  /** Add a path to let anyone GET it without the API key. */
  readonly openPaths: Set<string>;
}

export interface Gateway extends ServerContext {
  readonly options: ServeOptions;
  readonly metrics: Metrics;
}

export interface Env {
  Bindings: HttpBindings;
  Variables: {
    /** The request has the key, or the server needs none. */
    authorised: boolean;
    /** Of a POST: its JSON, if it has a body. */
    body: unknown;
  };
}

export type Exchange = Context<Env>;

export function newId(prefix: string): string {
  return prefix + randomUUID().replaceAll("-", "");
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
