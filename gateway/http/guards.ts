// Who may call. Host stops DNS rebinding, Origin stops other sites' pages, and the key stops everyone else.
import type { MiddlewareHandler } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import type { Env, Exchange } from "./context.ts";
import { ApiError, quoted } from "./errors.ts";
import type { ServeOptions } from "./options.ts";

const LOCAL_HOSTS = ["127.0.0.1", "localhost", "::1"];
const DEFAULT_ORIGINS = [
  ...["127.0.0.1", "localhost"].flatMap((host) => [`http://${host}:8000`, `http://${host}:5173`]),
  "http://tauri.localhost",
  "tauri://localhost",
];
const EXPOSED_HEADERS = "x-request-id, request-id, x-colibri-queue-wait-ms, x-coli-ignored, retry-after";

/** Without port, brackets, final dot, or the prefix of an IPv4 address on an IPv6 socket. */
function hostName(host: string): string {
  const [, name = host] = /^\[(.*)\](?::\d*)?$/.exec(host) ?? /^([^:]*):\d*$/.exec(host) ?? [];
  return name.toLowerCase().replace(/^::ffff:(?=.*\.)|\.$/g, "");
}

export function checkHost({ host, allowedHost = [] }: ServeOptions): MiddlewareHandler<Env> {
  const allowed = new Set([...LOCAL_HOSTS, host ?? "", "", ...allowedHost].map(hostName));
  return (c, next) => {
    const { headers, socket } = c.env.incoming;
    const name = hostName(headers.host ?? "");
    if (allowed.has("*") || allowed.has(name) || name === hostName(socket.localAddress ?? "")) return next();
    throw new ApiError(403, "forbidden", `The Host ${quoted(name)} is not allowed. Pass it to --allowed-host.`);
  };
}

/** `X` replaces the default list, `+X` extends it, and `*` allows all. */
function allowedOrigins(given: readonly string[]): Set<string> {
  const kept = given.every((origin) => origin.startsWith("+")) ? DEFAULT_ORIGINS : [];
  return new Set([...kept, ...given.map((origin) => origin.replace(/^\+|\/$/g, "").toLowerCase())]);
}

/** Its headers go on Node's response, which streams write to directly. */
export function checkOrigin({ corsOrigin = [] }: ServeOptions): MiddlewareHandler<Env> {
  const allowed = allowedOrigins(corsOrigin);
  return async (c, next) => {
    const { incoming, outgoing } = c.env;
    const { origin, host } = incoming.headers;
    outgoing.setHeader("Vary", "Origin");
    if (origin !== undefined) {
      const isOwn = origin === `http://${host}` || origin === `https://${host}`;
      if (!isOwn && !allowed.has("*") && !allowed.has(origin.toLowerCase()))
        throw new ApiError(403, "forbidden", `The Origin ${quoted(origin)} is not allowed. Pass it to --cors-origin.`);
      outgoing.setHeader("Access-Control-Allow-Origin", allowed.has("*") ? "*" : origin);
      outgoing.setHeader("Access-Control-Expose-Headers", EXPOSED_HEADERS);
    }
    if (c.req.method !== "OPTIONS") return next();
    return c.body(null, 204, {
      "Access-Control-Allow-Methods": "GET, POST, DELETE, OPTIONS",
      "Access-Control-Allow-Headers": c.req.header("access-control-request-headers") ?? "authorization, content-type",
      "Access-Control-Max-Age": "600",
    });
  };
}

async function hasKey({ req }: Exchange, key: string): Promise<boolean> {
  const offered = [/^bearer +(.*)$/i.exec(req.header("authorization") ?? "")?.[1], req.header("x-api-key")];
  return (await Promise.all(offered.map((text = "") => timingSafeEqual(key, text)))).includes(true);
}

/** Anyone may read `openPaths`, whose routes look at `authorised` for themselves. */
export function checkKey({ apiKey }: ServeOptions, openPaths: ReadonlySet<string>): MiddlewareHandler<Env> {
  return async (c, next) => {
    c.set("authorised", !apiKey || (await hasKey(c, apiKey)));
    if (c.var.authorised || (["GET", "HEAD"].includes(c.req.method) && openPaths.has(c.req.path))) return next();
    const message = 'The API key is missing or wrong. Send it as "Authorization: Bearer KEY" or "x-api-key: KEY".';
    throw new ApiError(401, "invalid_api_key", message);
  };
}
