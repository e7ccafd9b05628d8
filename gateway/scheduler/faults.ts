// An engine's refusals, as the service's.
import { EngineError } from "../../launcher/engine/client.ts";
import { type Fault, ServiceError } from "../service.ts";

const FAULTS: Readonly<Record<string, Fault>> = {
  BAD_REQUEST: "bad_request",
  EMPTY_PROMPT: "bad_request",
  CONTEXT_EXCEEDED: "context_length_exceeded",
};

export function isEngineGone(error: unknown): error is EngineError {
  return error instanceof EngineError && error.code === "ENGINE_ENDED";
}

export function isRefusedByEngine(error: unknown): boolean {
  return error instanceof EngineError && !isEngineGone(error);
}

/** Any other error is the job's own, such as its constraint's. */
export function asServiceError(error: unknown): unknown {
  return error instanceof EngineError ? new ServiceError(FAULTS[error.code] ?? "engine_error", error.message) : error;
}
