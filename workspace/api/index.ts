// "coli/engine": a model in the caller's own process (docs/api.md).
/// <reference lib="esnext.disposable" preserve="true" />
export type { EngineStats } from "./binding.ts";
export { type ChatMessage, Engine } from "./engine.ts";
export { ColiError, type ColiErrorCode } from "./error.ts";
export type { Media } from "./media.ts";
export type { EngineOptions, GenerateOptions, Tokens } from "./options.ts";
export { type Generation, Session } from "./session.ts";
