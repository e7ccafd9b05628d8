// Tiny models for the in-process API.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { byteLevel } from "../text/checkpoints.ts";
import { ROOT } from "./commands.ts";
import { makeModel } from "./engines.ts";

export const ATTENTION = "olmoe/plain";
export const RECURRENT = "qwen36/plain";

export async function textModel(parent: string, oracleCase: string): Promise<string> {
  const { folder } = await makeModel(parent, join(ROOT, "families/oracle", oracleCase), {
    set: ["vocab_size=272", "max_position_embeddings=4096"],
  });
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(byteLevel()));
  writeFileSync(join(folder, "chat_template.jinja"), "{% for m in messages %}<s>{{ m.content }}</s>{% endfor %}<s>");
  return folder;
}

export async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}
