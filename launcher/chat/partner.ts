// Who answers in `coli chat`: a model in this process's own engine, or a server.
import type { Message } from "../../gateway/conversation.ts";
import type { Sampling } from "../engine/turn.ts";
import { Refusal } from "../errors.ts";
import type { Modality } from "../media/media.ts";

export interface Question {
  readonly messages: readonly Message[];
  /** The last message is an answer, which goes on. */
  readonly continues: boolean;
  readonly maxTokens: number;
  readonly sampling: Sampling;
  readonly thinking: boolean | undefined;
  readonly signal: AbortSignal;
}

export type PartKind = "text" | "reasoning";

export interface Summary {
  /** It ended at a limit, rather than at a stop token. */
  readonly limited: boolean;
  readonly promptTokens: number;
  /** Of those, the ones that weren't read again. */
  readonly reused: number;
  readonly newTokens: number;
  readonly tokensPerSecond: number;
  readonly remarks: readonly string[];
}

export class ContextFull extends Refusal {}

export interface Partner {
  /** For the greeting. */
  readonly name: string;
  /** What gives it a longer context. */
  readonly moreContext: string;
  /** What it takes beside text. Undefined if it doesn't say. */
  readonly modalities: readonly Modality[] | undefined;
  answer(question: Question, show: (kind: PartKind, text: string) => void): Promise<Summary>;
  close(): Promise<void>;
}
