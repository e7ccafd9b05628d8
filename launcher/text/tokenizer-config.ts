import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { isRecord, readJsonObject } from "../files.ts";

const addedToken = z.looseObject({ content: z.string(), special: z.boolean().optional() });
const addedTokensById = z.record(z.string().regex(/^\d{1,8}$/), addedToken).nullish();

export type AddedToken = z.infer<typeof addedToken> & { id: number };

/** What tokenizer_config.json and special_tokens_map.json add to tokenizer.json. Both are optional. */
export interface TokenizerConfig {
  path: string;
  /** transformers' class, or "". */
  className: string;
  /** `bos_token`, `eos_token` and the like: the variables of a chat template. */
  specialTokens: Record<string, string>;
  addedTokens: AddedToken[];
  /** Unchecked, because a raw prompt does not need it. */
  chatTemplate: unknown;
}

export function readTokenizerConfig(folder: string): TokenizerConfig {
  const path = join(folder, "tokenizer_config.json");
  const config = readOptional(path);
  const added = addedTokensById.safeParse(config.added_tokens_decoder);
  if (!added.success) {
    throw new Refusal(`${path}: added_tokens_decoder must map ids to tokens. Repair it or download it again.`);
  }
  // As in transformers, the older file counts only for a config that predates added_tokens_decoder.
  const legacy = added.data ? {} : readOptional(join(folder, "special_tokens_map.json"));
  const extra = isRecord(config.extra_special_tokens) ? config.extra_special_tokens : {};
  const named = Object.entries({ ...config, ...extra, ...legacy }).flatMap(([name, value]): [string, string][] => {
    const content = isRecord(value) ? value.content : value;
    return name.endsWith("_token") && typeof content === "string" ? [[name, content]] : [];
  });
  return {
    path,
    className: typeof config.tokenizer_class === "string" ? config.tokenizer_class : "",
    specialTokens: Object.fromEntries(named),
    addedTokens: Object.entries(added.data ?? {}).map(([id, token]) => ({ ...token, id: Number(id) })),
    chatTemplate: config.chat_template,
  };
}

function readOptional(path: string): Record<string, unknown> {
  return existsSync(path) ? readJsonObject(path) : {};
}
