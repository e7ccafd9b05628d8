import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { coli, coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { byteLevel, bytesOf, folderWith } from "./checkpoints.ts";

const scratch = scratchFolder();
const configOf = (id: string): string => join(ROOT, "families/oracle", id, "plain/config.json");

async function synthesise(id: string, vocabularyKey: string, files: Record<string, string>): Promise<string> {
  const folder = join(scratch, id);
  const made = await coliGen(["synth", "--config", configOf(id), "--out", folder, "--set", `${vocabularyKey}=300`]);
  expect(made.status, made.stderr).toBe(0);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

test("a prompt that no template wraps is said to be raw, unless that was asked for", async () => {
  const folder = await synthesise("llama", "vocab_size", { "tokenizer.json": JSON.stringify(byteLevel()) });
  const run = (...flags: string[]) => coli(["run", "--model", folder, "--max-tokens", 1, ...flags, "hi"]);
  expect(await run()).toMatchObject({ status: 0, stderr: expect.stringContaining("the prompt is sent raw") });
  expect(await run("--raw")).toMatchObject({ status: 0, stderr: expect.not.stringContaining("sent raw") });
});

test("the family's split and template reach `coli run`", async () => {
  const [open, close, sep, end] = [256, 257, 258, 259];
  const markers = ["<|open|>", "<|close|>", "<|sep|>", "<|end_of_msg|>"].map((content, i) => [open + i, { content }]);
  const folder = await synthesise("kimi-k3", "text_config.vocab_size", {
    "tiktoken.model": Array.from({ length: 256 }, (_, byte) => `${Buffer.of(byte).toString("base64")} ${byte}`).join(
      "\n",
    ),
    "tokenizer_config.json": JSON.stringify({ added_tokens_decoder: Object.fromEntries(markers) }),
  });
  const reply = await json(coli(["run", "--model", folder, "--max-tokens", 1, "--no-think", "--json", "<|sep|>"]));
  const question = [open, 'message role="user"', sep, "<|sep|>", close, "message", sep, end];
  const opening = [open, 'message role="assistant"', sep, open, "response", sep];
  expect(reply.prompt_ids).toEqual(
    [...question, ...opening].flatMap((part) => (typeof part === "string" ? bytesOf(part) : part)),
  );
});

test("Kimi K3's text_config alone has its base's model_type, and is refused", async () => {
  const folder = folderWith({ "config.json": JSON.parse(readFileSync(configOf("kimi-k3"), "utf8")).text_config });
  expect(await refusal(coli(["plan", "--model", folder]))).toContain("attn_res_block_size = 3 is not implemented");
});
