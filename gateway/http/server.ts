// A model behind HTTP, from taking the port to the last response.
import { existsSync } from "node:fs";
import type { Server, ServerResponse } from "node:http";
import { basename } from "node:path";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { openModel } from "../../launcher/commands/open-model.ts";
import { messageOf } from "../../launcher/errors.ts";
import type { Host } from "../../launcher/host.ts";
import { absolutePath } from "../../launcher/hub/environment.ts";
import { log } from "../../launcher/output.ts";
import { hasTokenizer } from "../../launcher/text/tokenizer.ts";
import { openService } from "../scheduler/open.ts";
import type { Service } from "../service.ts";
import { openConversations } from "../text/open.ts";
import { createApp } from "./app.ts";
import { type Env, type Gateway, newId, type ServerContext } from "./context.ts";
import { ApiError, eitherError } from "./errors.ts";
import { SERVER_LIMITS } from "./limits.ts";
import { type Address, listen } from "./listener.ts";
import { Metrics } from "./metrics.ts";
import type { ServeOptions } from "./options.ts";
import { checkThinkingDefaults } from "./requests.ts";
import { withoutTokenizer } from "./without-tokenizer.ts";

export type { Env, ServeOptions, ServerContext };

/** Adds routes, which lie behind the same guards and limits as the server's own. */
export type Extend = (app: Hono<Env>, context: ServerContext) => void;

export interface RunningServer extends Address {
  readonly modelId: string;
  close(): Promise<void>;
}

interface Loaded {
  readonly gateway: Gateway;
  readonly app: Hono<Env>;
}

function modelIdOf({ modelId, model = "" }: ServeOptions): string {
  const folder = absolutePath(model);
  return modelId ?? (existsSync(folder) ? basename(folder) : model);
}

async function load(host: Host, options: ServeOptions, address: Address, extend?: Extend): Promise<Loaded> {
  const checkpoint = await openModel(host, options.model, "all", options);
  options.onLoading?.({ ...address, model: checkpoint.folder });
  const service = await openService(host, checkpoint, { ...options, learns: true });
  try {
    const hasText = hasTokenizer(checkpoint.folder);
    const conversations = hasText ? openConversations(service, options) : withoutTokenizer(service);
    if (!hasText) log(`${checkpoint.folder} has no tokenizer, so it only completes token ids, at /v1/completions.`);
    else if (!conversations.can.chat) log(`${checkpoint.folder} has no chat template, so it serves no chat.`);
    await checkThinkingDefaults({ conversations, options });
    const context = { service, conversations, modelId: modelIdOf(options), openPaths: new Set<string>() };
    const more = new Hono<Env>();
    extend?.(more, context);
    const gateway = { ...context, options, metrics: new Metrics(service) };
    return { gateway, app: createApp(gateway, more) };
  } catch (error) {
    await service.close();
    throw error;
  }
}

function label(outgoing: ServerResponse): void {
  const id = newId("req_");
  outgoing.setHeader("x-request-id", id).setHeader("request-id", id);
  outgoing.setHeader("Cache-Control", "no-store").setHeader("X-Content-Type-Options", "nosniff");
}

function plainError(error: ApiError): Response {
  const headers = { "Content-Type": "application/json" };
  return new Response(JSON.stringify(eitherError(error)), { status: error.status, headers });
}

/** A request that comes while the model loads waits for it. */
function answerRequests(server: Server, loading: Promise<Loaded>): void {
  async function answer(request: Request, bindings: HttpBindings): Promise<Response> {
    label(bindings.outgoing);
    const loaded = await loading.catch(() => undefined);
    if (!loaded) return plainError(new ApiError(503, "scheduler_closed", "The model could not be loaded."));
    const response = await loaded.app.fetch(request, bindings);
    loaded.gateway.metrics.responded(response.status);
    if (!server.listening) bindings.outgoing.shouldKeepAlive = false;
    return bindings.outgoing.headersSent ? RESPONSE_ALREADY_SENT : response;
  }
  const errorHandler = (error: unknown): Response => plainError(new ApiError(400, "invalid_http", messageOf(error)));
  const fetch = (request: Request, bindings: unknown): Promise<Response> => answer(request, bindings as HttpBindings);
  server.on("request", getRequestListener(fetch, { hostname: "localhost", errorHandler }));
}

/** Running requests fail in their API's words. A client that doesn't take those within the grace is cut off. */
async function shutDown(server: Server, service?: Service): Promise<void> {
  const closed = new Promise((resolve) => server.close(resolve));
  try {
    await service?.close();
  } finally {
    server.closeIdleConnections();
    const grace = setTimeout(() => server.closeAllConnections(), SERVER_LIMITS.graceSeconds * 1000);
    await closed;
    clearTimeout(grace);
  }
}

/** Takes the port first, so that a busy one costs no load. */
export async function startServer(host: Host, options: ServeOptions, extend?: Extend): Promise<RunningServer> {
  const { server, ...address } = await listen(options);
  const loading = load(host, options, address, extend);
  answerRequests(server, loading);
  const { gateway } = await loading.catch(async (error: unknown) => {
    await shutDown(server);
    throw error;
  });
  let closing: Promise<void> | undefined;
  function close(): Promise<void> {
    closing ??= shutDown(server, gateway.service);
    return closing;
  }
  return { ...address, modelId: gateway.modelId, close };
}
