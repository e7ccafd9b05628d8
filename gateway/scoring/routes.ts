// Candidate scoring over HTTP.
import type { Hono } from "hono";
import type { z } from "zod";
import { Refusal } from "../../launcher/errors.ts";
import { type Env, type Exchange, type Gateway, newId } from "../http/context.ts";
import { ApiError, invalid, openAiError } from "../http/errors.ts";
import { noteUnknown } from "../http/fields.ts";
import { checkModel } from "../http/requests.ts";
import { ServiceError } from "../service.ts";
import { codecOf } from "../text/open.ts";
import { answerBrio, brioBody } from "./brio.ts";
import { Scorer } from "./scorer.ts";
import { answerSystemOne, systemOneBody } from "./systemone.ts";

type Issue = Pick<z.core.$ZodIssue, "path" | "message">;

const MOST_DETAILS = 20;

/** The first issue, with its field written as in `questions[0].options`. */
function errorOf([issue]: readonly Issue[]): ApiError {
  const steps = issue?.path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step).slice(0, 80)}`));
  return invalid(steps?.join("").replace(/^\./, "") || "body", `${issue?.message.replace(/\.$/, "")}.`);
}

function unprocessable(c: Exchange, issues: readonly Issue[], code = "invalid_value"): Response {
  const { message, param } = errorOf(issues);
  const detail = issues
    .slice(0, MOST_DETAILS)
    .map(({ path, message }) => ({ loc: ["body", ...path], msg: message, type: "value_error" }));
  return c.json({ ...openAiError(new ApiError(422, code, message, param)), detail }, 422);
}

export function addScoring(app: Hono<Env>, context: Gateway): void {
  const { service, modelId: model } = context;

  function slotIssues(slot: number | null | undefined): Issue[] {
    const { slots } = service.plan;
    return (slot ?? 0) < slots ? [] : [{ path: ["cache_slot"], message: `must be from 0 to ${slots - 1}` }];
  }

  async function scored<Body extends { cache_slot?: number | null | undefined }>(
    c: Exchange,
    body: Body,
    answer: (scorer: Scorer, body: Body) => Promise<object>,
  ): Promise<object> {
    const common = { slot: body.cache_slot ?? undefined, signal: c.req.raw.signal };
    const scorer = new Scorer(service, codecOf(service.checkpoint), common, context.metrics);
    const result = await answer(scorer, body);
    c.header("x-colibri-queue-wait-ms", String(Math.round(scorer.queuedSeconds * 1000)));
    return result;
  }

  // Its clients name a model of their own, so any name will do.
  app.post("/v1/systemone", async (c) => {
    const id = String(c.env.outgoing.getHeader("x-request-id") ?? newId("req_"));
    c.header("x-typesafe-request-id", id);
    const { data: body, error } = systemOneBody.safeParse(c.get("body"));
    const issues = error?.issues ?? slotIssues(body?.cache_slot);
    if (!body || issues.length > 0) return unprocessable(c, issues);
    noteUnknown(c, ["model", ...Object.keys(systemOneBody.shape)]);
    try {
      return c.json({ id, model, provider: "colibri", ...(await scored(c, body, answerSystemOne)) });
    } catch (error) {
      if (error instanceof Refusal) return unprocessable(c, [{ path: ["questions"], message: error.message }]);
      if (!(error instanceof ServiceError && error.fault === "context_length_exceeded")) throw error;
      return unprocessable(c, [{ path: ["state"], message: error.message }], error.fault);
    }
  });

  app.post("/v1/brio", async (c) => {
    const { data: body, error } = brioBody.safeParse(c.get("body"));
    const issues = error?.issues ?? slotIssues(body?.cache_slot);
    if (!body || issues.length > 0) throw errorOf(issues);
    checkModel(context, body.model);
    noteUnknown(c, Object.keys(brioBody.shape));
    return c.json({ id: newId("brio-"), model, ...(await scored(c, body, answerBrio)) });
  });
}
