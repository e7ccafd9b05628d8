// Every failure, in the shape of the API that was called.
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { type Fault, ServiceError } from "../service.ts";
import type { Exchange } from "./context.ts";

export class ApiError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    readonly code: string,
    message: string,
    /** The request's field that is at fault. */
    readonly param: string | null = null,
  ) {
    super(message);
  }
}

export function invalid(param: string, cause: string, code = "invalid_value"): ApiError {
  return new ApiError(400, code, `${param}: ${cause}`, param);
}

/** A client's value, short enough for a message. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 80 ? `${[...text.slice(0, 80)].slice(0, -1).join("")}…` : text;
}

const FAULT_STATUS: Record<Fault, ContentfulStatusCode> = {
  queue_full: 429,
  queue_timeout: 429,
  scheduler_closed: 503,
  context_length_exceeded: 400,
  bad_request: 400,
  engine_error: 500,
};

export function apiErrorOf(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  if (error instanceof ServiceError) return new ApiError(FAULT_STATUS[error.fault], error.fault, error.message);
  if (error instanceof Refusal) return new ApiError(400, "invalid_value", error.message);
  log(`A request failed: ${(process.env.COLI_DEBUG && (error as Error)?.stack) || messageOf(error)}`);
  return new ApiError(500, "internal_error", "The server failed on this request. Its log has the cause.");
}

const OPENAI_TYPES: Partial<Record<number, string>> = {
  401: "authentication_error",
  403: "permission_error",
  429: "rate_limit_error",
  500: "server_error",
  502: "server_error",
  503: "server_error",
};

const ANTHROPIC_TYPES: Partial<Record<number, string>> = {
  ...OPENAI_TYPES,
  404: "not_found_error",
  500: "api_error",
  502: "api_error",
  503: "overloaded_error",
};

export function openAiError({ status, message, param, code }: ApiError): { error: object } {
  return { error: { message, type: OPENAI_TYPES[status] ?? "invalid_request_error", param, code } };
}

export function anthropicError({ status, message }: ApiError): { type: "error"; error: object } {
  return { type: "error", error: { type: ANTHROPIC_TYPES[status] ?? "invalid_request_error", message } };
}

/** For a request too broken to tell its API: clients of both can read this. */
export function eitherError(error: ApiError): object {
  return { type: "error", ...openAiError(error) };
}

/** Anthropic's clients name a version in every request, also to the routes that the two APIs share. */
export function speaksAnthropic({ req }: Exchange): boolean {
  if (req.path.startsWith("/v1/messages")) return true;
  return !req.path.endsWith("/completions") && req.header("anthropic-version") !== undefined;
}

export function errorResponse(c: Exchange, error: ApiError): Response {
  if (error.status === 401) c.header("WWW-Authenticate", "Bearer");
  if (error.status === 429 || error.status === 503) c.header("Retry-After", error.status === 429 ? "1" : "5");
  return c.json(speaksAnthropic(c) ? anthropicError(error) : openAiError(error), error.status);
}
