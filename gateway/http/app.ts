// The guards and the routes, in the order that a request meets them.
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import { methodNotAllowed } from "hono/method-not-allowed";
import { SERVE_DEFAULTS } from "../../launcher/serve-settings.ts";
import { addScoring } from "../scoring/routes.ts";
import { countTokens, createMessage } from "./anthropic/messages.ts";
import { fewLargeBodies, readBody } from "./body.ts";
import type { Env, Exchange, Gateway } from "./context.ts";
import { ApiError, apiErrorOf, errorResponse, quoted } from "./errors.ts";
import { checkHost, checkKey, checkOrigin } from "./guards.ts";
import { addModels } from "./models.ts";
import { chatCompletion } from "./openai/chat.ts";
import { completion } from "./openai/completions.ts";
import { addStatus, STATUS_PATHS } from "./status.ts";

/** Nobody receives it, but the metrics count it, under nginx's number. */
const CLIENT_LEFT = 499;

function wrongMethod(c: Exchange, methods: string[]): Response {
  c.header("Allow", methods.join(", "));
  const message = `${quoted(c.req.path)} takes ${methods.join(" or ")}, and not ${c.req.method}.`;
  return errorResponse(c, new ApiError(405, "method_not_allowed", message));
}

function failed(error: unknown, c: Exchange): Response {
  if (c.req.raw.signal.aborted || c.env.incoming.errored) return new Response(null, { status: CLIENT_LEFT });
  return error instanceof HTTPException ? error.getResponse() : errorResponse(c, apiErrorOf(error));
}

export function createApp(gateway: Gateway, more: Hono<Env>): Hono<Env> {
  const { options, openPaths, metrics } = gateway;
  const app = new Hono<Env>();
  for (const path of STATUS_PATHS) openPaths.add(path);
  app.onError(failed);
  app.notFound((c) => errorResponse(c, new ApiError(404, "not_found", `There is no route ${quoted(c.req.path)}.`)));
  // onError sees only Errors, and an abort throws its reason, which is a string.
  app.use((c, next) => next().catch((error: unknown) => failed(error, c)));
  app.use(checkHost(options), checkOrigin(options), checkKey(options, openPaths));
  app.use(methodNotAllowed({ app, onMethodNotAllowed: wrongMethod }));
  const takesFiles = gateway.conversations.can.modalities.length > 0;
  if (takesFiles) app.use(fewLargeBodies(gateway.service, SERVE_DEFAULTS.maxBody));
  app.use(readBody(options.maxBody ?? (takesFiles ? SERVE_DEFAULTS.maxMediaBody : SERVE_DEFAULTS.maxBody)));

  app.post("/v1/chat/completions", (c) => chatCompletion(c, gateway));
  app.post("/v1/completions", (c) => completion(c, gateway));
  app.post("/v1/messages", (c) => createMessage(c, gateway));
  app.post("/v1/messages/count_tokens", (c) => countTokens(c, gateway));
  addScoring(app, gateway);
  addModels(app, gateway);
  addStatus(app, gateway);
  app.get("/metrics", async (c) =>
    c.body(await metrics.registry.metrics(), 200, { "Content-Type": metrics.registry.contentType }),
  );
  return app.route("/", more);
}
