import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { readJsonObject } from "../files.ts";
import { readCheckpointText } from "./checkpoint-text.ts";
import type { TokenizerConfig } from "./tokenizer-config.ts";

export interface ChatTemplate {
  source: string;
  /** The file and field, for messages. */
  origin: string;
}

const templateField = z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish();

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
