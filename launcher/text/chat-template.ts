import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Template, tokenize } from "@huggingface/jinja";
import { z } from "zod";
import { messageOf, Refusal } from "../errors.ts";
import { readJsonObject } from "../files.ts";
import { readCheckpointText } from "./checkpoint-text.ts";
import { strftime } from "./strftime.ts";
import type { TokenizerConfig } from "./tokenizer-config.ts";

export interface ChatTemplate {
  source: string;
  /** The file and field, for messages. */
  origin: string;
}

export interface ChatMessage {
  role: string;
  content: string;
  reasoning_content?: string;
  tool_calls?: readonly unknown[];
}

export interface ChatOptions {
  /** The template's `enable_thinking`. Left out, the template's own default holds. */
  thinking?: boolean;
  tools?: readonly unknown[];
}

/** Part of a prompt, encoded on its own. In a plain one, text that looks like a special token is only text. */
export interface Piece {
  text: string;
  plain: boolean;
}

const templateField = z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish();

/** The package refuses a variable that is named like one of its globals, but a template may assign to it. */
const PRELUDE = "{% set strftime_now = portable_strftime_now %}\n";

export function findChatTemplate(folder: string, config: TokenizerConfig): ChatTemplate | undefined {
  const jinja = join(folder, "chat_template.jinja");
  if (existsSync(jinja)) return { source: readCheckpointText(jinja), origin: jinja };
  const json = join(folder, "chat_template.json");
  return (
    fromField(config.chatTemplate, config.path) ??
    (existsSync(json) ? fromField(readJsonObject(json).chat_template, json) : undefined)
  );
}

function fromField(value: unknown, path: string): ChatTemplate | undefined {
  const origin = `${path}: chat_template`;
  const parsed = templateField.safeParse(value);
  if (!parsed.success) {
    throw new Refusal(`${origin} must be text or a list of { name, template }. Repair it or download it again.`);
  }
  if (!parsed.data) return undefined;
  if (typeof parsed.data === "string") return { source: parsed.data, origin };
  const chosen = parsed.data.find(({ name }) => name === "default");
  if (!chosen) throw new Refusal(`${origin} has no template named "default". Give one that name, or use --raw.`);
  return { source: chosen.template, origin };
}

/**
 * The conversation and the opening of the reply, as transformers' `apply_chat_template` renders them. That is one
 * piece, unless the template is one of ours and calls `plain_text(text)`.
 */
export function renderChat(
  template: ChatTemplate,
  messages: readonly ChatMessage[],
  options: ChatOptions & { specialTokens: Record<string, string> },
): Piece[] {
  // No message can hold this, so none can end its piece early.
  const boundary = randomUUID();
  // Python's Jinja reads every kind of line ending as "\n".
  const source = PRELUDE + template.source.replace(/\r\n?/g, "\n");
  try {
    if (options.thinking !== undefined && !reads(source, "enable_thinking")) {
      throw new Refusal(
        `${template.origin} never reads enable_thinking, so thinking cannot be switched on or off. Leave that option out.`,
      );
    }
    const rendered = new Template(source).render({
      ...options.specialTokens,
      messages,
      tools: options.tools ?? null,
      documents: null,
      add_generation_prompt: true,
      ...(options.thinking !== undefined && { enable_thinking: options.thinking }),
      portable_strftime_now: (format: string): string => strftime(new Date(), format),
      plain_text: (text: string): string => boundary + text + boundary,
      refuse: (cause: string): never => {
        throw new Refusal(`${template.origin} ${cause}`);
      },
    });
    const pieces = rendered.split(boundary).map((text, index) => ({ text, plain: index % 2 === 1 }));
    return pieces.filter(({ text }) => text !== "");
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${template.origin} could not be rendered (${messageOf(error)}). Repair it, or use --raw.`);
  }
}

function reads(source: string, variable: string): boolean {
  return tokenize(source).some(({ type, value }) => type === "Identifier" && value === variable);
}
