import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { isRecord, readJsonObject } from "../files.ts";

const tokenId = z.int32().nonnegative();
const stopField = z.union([tokenId, z.array(tokenId)]).nullish();

/** Every `eos_token_id` of the checkpoint. Publishers often list the end of a turn in only one of the files. */
export function stopTokens(folder: string): number[] {
  const configPath = join(folder, "config.json");
  const generationPath = join(folder, "generation_config.json");
  const config = readJsonObject(configPath);
  const text = isRecord(config.text_config) ? config.text_config : {};
  const generation = existsSync(generationPath) ? readJsonObject(generationPath) : {};
  return [
    ...new Set([
      ...idsOf(config.eos_token_id, configPath, "eos_token_id"),
      ...idsOf(text.eos_token_id, configPath, "text_config.eos_token_id"),
      ...idsOf(generation.eos_token_id, generationPath, "eos_token_id"),
    ]),
  ];
}

function idsOf(value: unknown, path: string, field: string): number[] {
  const parsed = stopField.safeParse(value);
  if (!parsed.success) {
    throw new Refusal(
      `${path}: ${field} is ${JSON.stringify(value).slice(0, 80)}, but must be a token id or a list of token ids. ` +
        "Correct it or download the file again.",
    );
  }
  return [parsed.data ?? []].flat();
}
