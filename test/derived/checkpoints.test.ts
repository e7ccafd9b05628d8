// Published checkpoints lack the derived tensors that synthetic ones hold.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { coli, coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";

const CONFIG = join(ROOT, "families/oracle/deepseek-v41/engram/config.json");
const config = JSON.parse(readFileSync(CONFIG, "utf8"));
const { vocab_size: vocabulary, engram_compressed_vocab_size: distinct } = config.text_config ?? config;
const scratch = scratchFolder();
const synthetic = join(scratch, "synthetic");

beforeAll(() => json(coliGen(["synth", "--config", CONFIG, "--out", synthetic, "--json"])));

/** A copy of the synthetic checkpoint with the tensors that `edit` answers. */
function copyWith(name: string, edit: (tensor: string, dtype: string, data: Buffer) => Buffer | undefined): string {
  const file = readFileSync(join(synthetic, "model.safetensors"));
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...tensors } = JSON.parse(file.toString("utf8", 8, start));
  const kept: Record<string, object> = {};
  let body = Buffer.alloc(0);
  for (const [tensor, entry] of Object.entries<{ dtype: string; data_offsets: number[] }>(tensors)) {
    const data = edit(tensor, entry.dtype, file.subarray(start).subarray(...entry.data_offsets));
    if (!data) continue;
    kept[tensor] = { ...entry, data_offsets: [body.length, body.length + data.length] };
    body = Buffer.concat([body, data]);
  }
  const header = Buffer.from(JSON.stringify(kept));
  const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer);
  const folder = join(scratch, name);
  mkdirSync(folder);
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([length, header, body]));
  copyFileSync(CONFIG, join(folder, "config.json"));
  return folder;
}

const withoutIntegers = (name: string): string =>
  copyWith(name, (_, dtype, data) => (dtype === "I64" ? undefined : data));

/** The ids from `distinct` up repeat the first ones in capitals, which folds them as synth does. */
function addTokenizer(folder: string): string {
  const words = Array.from({ length: vocabulary }, (_, id) => [id < distinct ? `w${id}` : `W${id - distinct}`, id]);
  const model = { type: "BPE", vocab: Object.fromEntries(words), merges: [] };
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify({ model, decoder: { type: "ByteLevel" } }));
  return folder;
}

function run(model: string, flags: string[] = [], env: Record<string, string> = {}) {
  const ids = [3, vocabulary - 1, distinct, 7, 0, 11].join();
  return coli(["run", "--model", model, "--ids", ids, "--max-tokens", 1, "--logits", "--json", ...flags], { env });
}

test("the launcher derives what a checkpoint lacks, and leaves no file behind", async () => {
  const folder = addTokenizer(withoutIntegers("published"));
  const temporary = join(scratch, "temporary");
  mkdirSync(temporary);
  const reply = await json(run(folder, [], { TMPDIR: temporary }));
  expect(reply.last_logits).toEqual((await json(run(synthetic))).last_logits);
  expect(readdirSync(folder).sort()).toEqual(["config.json", "model.safetensors", "tokenizer.json"]);
  expect(readdirSync(temporary).filter((name) => name.startsWith("coli-derived"))).toEqual([]);
});

test("a converted model holds the derived tensors", async () => {
  const out = join(scratch, "converted");
  await json(
    coli(["convert", "--model", addTokenizer(withoutIntegers("source")), "--out", out, "--quant", "int8", "--json"]),
  );
  rmSync(join(out, "tokenizer.json"));
  expect((await json(run(out))).last_logits).toEqual((await json(run(synthetic, ["--quant", "int8"]))).last_logits);
});

test("without a tokenizer it plans, but refuses to run", async () => {
  const folder = withoutIntegers("bare");
  expect((await json(coli(["plan", "--model", folder, "--json"]))).table_bytes).toBeGreaterThan(0);
  expect(await refusal(run(folder))).toMatch(/tokenizer\.json is missing.*even with --ids/);
});

test.each([0x00, 0x7f, 0xff])("bucket sizes of bytes %i are refused", async (byte) => {
  const folder = copyWith(`sizes-${byte}`, (tensor, _, data) =>
    tensor.endsWith("vocab_sizes") ? Buffer.alloc(data.length, byte) : data,
  );
  expect(await refusal(run(folder))).toMatch(/a lookup falls outside table/);
});
