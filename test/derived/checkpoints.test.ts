// Published checkpoints lack the derived tensors that synthetic ones hold.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { withTensors } from "../support/checkpoints.ts";
import { coli, coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";

const CONFIG = join(ROOT, "families/oracle/deepseek-v41/engram/config.json");
const config = JSON.parse(readFileSync(CONFIG, "utf8"));
const { vocab_size: vocabulary, engram_compressed_vocab_size: distinct } = config.text_config ?? config;
const scratch = scratchFolder();
const synthetic = join(scratch, "synthetic");

beforeAll(() => json(coliGen(["synth", "--config", CONFIG, "--out", synthetic, "--json"])));

const withoutIntegers = (): string =>
  withTensors(synthetic, (tensors) => tensors.filter(({ dtype }) => dtype !== "I64"));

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
  const folder = addTokenizer(withoutIntegers());
  const temporary = join(scratch, "temporary");
  mkdirSync(temporary);
  const reply = await json(run(folder, [], { TMPDIR: temporary }));
  expect(reply.last_logits).toEqual((await json(run(synthetic))).last_logits);
  expect(readdirSync(folder).sort()).toEqual(["config.json", "model.safetensors", "tokenizer.json"]);
  expect(readdirSync(temporary).filter((name) => name.startsWith("coli-derived"))).toEqual([]);
});

test("a converted model holds the derived tensors", async () => {
  const out = join(scratch, "converted");
  await json(coli(["convert", "--model", addTokenizer(withoutIntegers()), "--out", out, "--quant", "int8", "--json"]));
  rmSync(join(out, "tokenizer.json"));
  expect((await json(run(out))).last_logits).toEqual((await json(run(synthetic, ["--quant", "int8"]))).last_logits);
});

test("without a tokenizer it plans, but refuses to run", async () => {
  const folder = withoutIntegers();
  expect((await json(coli(["plan", "--model", folder, "--json"]))).table_bytes).toBeGreaterThan(0);
  expect(await refusal(run(folder))).toMatch(/tokenizer\.json is missing.*even with --ids/);
});

test.each([0x00, 0x7f, 0xff])("bucket sizes of bytes %i are refused", async (byte) => {
  const folder = withTensors(synthetic, (tensors) => {
    for (const { name, data } of tensors) if (name.endsWith("vocab_sizes")) data.fill(byte);
    return tensors;
  });
  expect(await refusal(run(folder))).toMatch(/a lookup falls outside table/);
});
