// Tiny models that chat about images and audio, and files for them.
import { createHash } from "node:crypto";
import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32, deflateSync } from "node:zlib";
import { families } from "../../generated/launcher/dispatch.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { placeholdersOf } from "../../launcher/model/towers.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { casesOf, readCase } from "../../launcher/verify/cases.ts";
import { ROOT } from "./commands.ts";
import { END, VOCABULARY, writeTokenizer } from "./gateway.ts";

const TEMPLATE = `{% for message in messages %}<|im_start|>{{ message.role }}
{% if message.content is string %}{{ message.content }}{% else %}{% for part in message.content %}\
{{ part.text if part.type == "text" else "[<|" + part.type + "|>]" }}{% endfor %}{% endif %}\
{{ message.tool_calls | length if tools and message.tool_calls }}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`;

/** The family's oracle case that has files, with their paths. */
export function mediaCase(family: string) {
  const cases = casesOf(join(ROOT, "families/oracle"), family).map(readCase);
  const { folder, expected } = cases.find(({ expected }) => expected.media);
  const files = expected.media.map(({ modality, file }) => ({ modality, path: join(folder, file) }));
  return { folder, expected, files };
}

/** With that case's geometry and processor. */
export async function caseModel(parent: string, family: string, set: readonly string[] = [], draftHead = false) {
  const { folder, expected } = mediaCase(family);
  const out = mkdtempSync(join(parent, "model-"));
  await synthesise(families, { config: join(folder, "config.json"), out, seed: expected.synth.seed, set, draftHead });
  for (const name of ["processor_config.json", "preprocessor_config.json"])
    if (existsSync(join(folder, name))) cpSync(join(folder, name), join(out, name));
  return openCheckpoint(families, out);
}

/** Its placeholders are spelt <|image|> and <|audio|>, and take the place of bytes that no ASCII text has. */
export async function mediaChatModel(parent: string, family: string) {
  const keys = family === "inkling" ? ["vocab_size", "unpadded_vocab_size"] : ["vocab_size"];
  const checkpoint = await caseModel(
    parent,
    family,
    keys.map((key) => `${key}=${VOCABULARY}`),
  );
  writeTokenizer(checkpoint.folder, TEMPLATE);
  writeFileSync(join(checkpoint.folder, "generation_config.json"), JSON.stringify({ eos_token_id: END }));
  const path = join(checkpoint.folder, "tokenizer.json");
  const tokenizer = JSON.parse(readFileSync(path, "utf8"));
  const { vocab } = tokenizer.model;
  for (const [modality, id] of Object.entries(placeholdersOf(checkpoint))) {
    delete vocab[Object.keys(vocab).find((token) => vocab[token] === id)];
    vocab[`<|${modality}|>`] = id;
    tokenizer.added_tokens.push({ id, content: `<|${modality}|>`, special: true, normalized: false });
  }
  writeFileSync(path, JSON.stringify(tokenizer));
  return checkpoint;
}

/** Noise, which differs with the seed. Its size on disk is about three bytes a pixel. */
export function png(width: number, height: number, seed = 0): Buffer {
  const chunk = (type: string, data: Buffer) => {
    const whole = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    whole.writeUInt32BE(data.length);
    whole.writeUInt32BE(crc32(whole.subarray(4, -4)), whole.length - 4);
    return whole;
  };
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 2, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const line = 1 + 3 * width;
  const lines = createHash("shake128", { outputLength: height * line })
    .update(String(seed))
    .digest();
  for (let y = 0; y < height; y++) lines[y * line] = 0;
  const chunks = [
    chunk("IHDR", header),
    chunk("IDAT", deflateSync(lines, { level: 0 })),
    chunk("IEND", Buffer.alloc(0)),
  ];
  return Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), ...chunks]);
}
