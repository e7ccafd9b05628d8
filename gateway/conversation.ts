// What the HTTP APIs and `coli chat` share: a conversation goes in, and the reply's parts come out.
import type { Logprobs } from "../launcher/engine/turn.ts";
import type { MediaFile, Modality } from "../launcher/media/media.ts";
import type { Job, Outcome } from "./service.ts";

export interface Tool {
  readonly name: string;
  readonly description?: string | undefined;
  /** A JSON schema. */
  readonly parameters?: Readonly<Record<string, unknown>> | undefined;
}

export interface ToolCall {
  readonly id: string;
  readonly name: string;
  readonly arguments: Readonly<Record<string, unknown>>;
}

/** A list only where there is a file, which only the user and tools send. */
export type Content = string | readonly (string | MediaFile)[];

export interface Message {
  readonly role: "system" | "user" | "assistant" | "tool";
  readonly content: Content;
  readonly reasoning?: string | undefined;
  readonly toolCalls?: readonly ToolCall[] | undefined;
  /** Of a tool's result. */
  readonly toolCallId?: string | undefined;
}

export type OutputFormat =
  | { readonly type: "json" }
  | { readonly type: "schema"; readonly schema: unknown }
  | { readonly type: "gbnf"; readonly grammar: string };

export interface TextRequest extends Pick<Job, "maxTokens" | "sampling" | "logprobs" | "slot" | "signal" | "onRouted"> {
  readonly stopStrings?: readonly string[] | undefined;
  /** Drops those that come before any text but white space, and goes on. */
  readonly skipLeadingStops?: boolean | undefined;
  /** Constrains the answer, and not the thinking ahead of it. */
  readonly format?: OutputFormat | undefined;
  readonly ignoreEos?: boolean | undefined;
  /** After so many tokens of thinking, it is closed and the answer begins. */
  readonly thinkingBudget?: number | undefined;
}

export interface ChatRequest extends TextRequest {
  /** If the last is the assistant's and `continues` is set, the reply goes on from its text. */
  readonly messages: readonly Message[];
  readonly continues?: boolean | undefined;
  readonly tools?: readonly Tool[] | undefined;
  readonly toolChoice?: "auto" | "none" | "required" | { readonly name: string } | undefined;
  readonly thinking?: boolean | undefined;
  readonly effort?: string | undefined;
  /** More variables for the chat template. */
  readonly templateValues?: Readonly<Record<string, unknown>> | undefined;
}

export interface CompletionRequest extends TextRequest {
  readonly prompt: string | readonly number[];
  readonly echoFrom?: number | undefined;
}

export type Part =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  | { readonly type: "toolCall"; readonly call: ToolCall }
  /** One for each token when they were asked for, ahead of the text that it completes. */
  | { readonly type: "logprobs"; readonly id: number; readonly logprobs: Logprobs };

export interface Ending extends Omit<Outcome, "reason"> {
  readonly reason: "stop" | "length" | "toolCalls";
  /** The one that ended the reply. */
  readonly stopString?: string | undefined;
  readonly completionTokens: number;
  readonly reasoningTokens: number;
}

/** Iterate it once, like a Generation. */
export interface Reply extends AsyncIterable<Part> {
  readonly prompt: readonly number[];
  readonly queuedSeconds: number;
  ending(): Promise<Ending>;
}

/** What the request itself gets wrong is a Refusal; the rest are ServiceErrors. */
export interface Conversations {
  readonly can: {
    readonly chat: boolean;
    readonly thinking: boolean;
    /** Otherwise the template alone decides whether it thinks. */
    readonly switchThinking: boolean;
    readonly effort: boolean;
    readonly tools: boolean;
    /** What a message may have beside text. */
    readonly modalities: readonly Modality[];
  };
  chat(request: ChatRequest): Promise<Reply>;
  complete(request: CompletionRequest): Promise<Reply>;
  countTokens(request: Omit<ChatRequest, keyof TextRequest>, signal?: AbortSignal): Promise<number>;
  /** A token's own bytes, special ones spelt out. */
  tokenBytes(id: number): Uint8Array;
}
