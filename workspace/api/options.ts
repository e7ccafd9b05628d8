import type { Sampling } from "../../launcher/engine/turn.ts";
import type { LOAD_SETTINGS, Settings } from "../../launcher/settings.ts";
import type { Media } from "./media.ts";

export type Tokens = readonly number[] | Int32Array | Uint32Array;

/** The load flags of `coli run`, in camel case. The same variables fill in those that are left out. */
export interface EngineOptions extends Pick<Settings, (typeof LOAD_SETTINGS)[number] | "exact" | "tuneProfile"> {
  /** How many may be open at once; by default up to 4, as memory allows. */
  readonly sessions?: number;
}

export interface GenerateOptions extends Sampling {
  /** A ceiling, lowered to the room in the context. By default 1024. */
  readonly maxTokens?: number | undefined;
  /** Tokens that end the reply, and are not part of it. By default the checkpoint's; `[]` ignores those. */
  readonly stops?: readonly number[] | undefined;
  /** The input is the whole sequence rather than an addition. What the session shares with it is not read again. */
  readonly replace?: boolean | undefined;
  /** The images and sounds whose ids the input has. The session keeps each for as long as its tokens have it. */
  readonly media?: readonly Media[] | undefined;
  readonly signal?: AbortSignal | undefined;
}
