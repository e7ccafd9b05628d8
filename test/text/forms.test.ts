// Tokenizers that aren't published as a tokenizer.json with merges.
import { describe, expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { Refusal } from "../../launcher/errors.ts";
import { tokenizerBytes } from "../../launcher/model/budget.ts";
import { fromRanks } from "../../launcher/text/byte-level.ts";
import { loadTokenizer } from "../../launcher/text/tokenizer.ts";
import { byteLevel, bytesOf, FIRST_MERGE, folderWith } from "./checkpoints.ts";

const tokenizer = families.find(({ id }) => id === "kimi-k3")?.tokenizer;
const WORDS = `bc/ab/abc/cd/aa/aaa/xyz/  / a/12/123/1234/中/中文/文a/aB/'S/T'S/="/"u/\n\n/<|/|>`.split("/");
const TOKENS = [
  ...Array.from({ length: 256 }, (_, byte) => Buffer.of(byte)),
  ...WORDS.map((word) => Buffer.from(word)),
];
const ranks = TOKENS.map((bytes, rank) => `${bytes.toString("base64")} ${rank}\n`).join("");
const END = TOKENS.length + 2;
const config = { added_tokens_decoder: { [END]: { content: "<|end|>", special: true } } };

describe.each([
  ["tiktoken.model", { "tiktoken.model": ranks }],
  ["tiktoken.model with CRLF", { "tiktoken.model": ranks.replaceAll("\n", "\r\n") }],
  ["tokenizer.json without merges", { "tokenizer.json": fromRanks(ranks, tokenizer?.split ?? "") }],
])("%s", (_, files) => {
  const load = () => loadTokenizer(folderWith({ ...files, "tokenizer_config.json": config }), { tokenizer });

  // As Python's tiktoken splits them.
  test.each([
    [["abc", "d"]],
    [["aa", "aa", "aaa"]],
    [["xyz", ",", "x", "y", "z", "x"]],
    [["123", "4", "5"]],
    [["中文", "a"]],
    [["a", "B"]],
    [["I", "T'S"]],
    [["a", "  ", " a", "\n\n"]],
  ])("gives %j", (words) => {
    const ids = words.map((word) => TOKENS.findIndex((bytes) => bytes.equals(Buffer.from(word))));
    expect(load().encodePrompt(words.join(""), { raw: true })).toEqual(ids);
    expect(load().decode(ids)).toBe(words.join(""));
  });

  test("has the config's special tokens, and no text for reserved ids", () => {
    expect(load().encodePrompt("é<|end|>", { raw: true })).toEqual([...bytesOf("é"), END]);
    expect(load().decode([END - 1, ...bytesOf("é"), END])).toBe("é");
  });
});

const pair = {
  "vocab.json": (byteLevel().model as { vocab: object }).vocab,
  "merges.txt": "#version: 0.2\nĠ Ġ\n",
  "tokenizer_config.json": { tokenizer_class: "GPT2Tokenizer", eos_token: "</s>" },
};

test("vocab.json with merges.txt has GPT-2's words, unless the family has its own", () => {
  const encode = (family = {}) => loadTokenizer(folderWith(pair), family).encodePrompt("  a", { raw: true });
  expect(encode()).toEqual(bytesOf("  a"));
  expect(encode({ tokenizer: { split: String.raw`\s+` } })).toEqual([FIRST_MERGE, ...bytesOf("a")]);
});

test.each([
  [/tiktoken\.model is a Git LFS pointer/, { "tiktoken.model": "version https://git-lfs.github.com/spec/v1\n" }],
  [/tiktoken\.model is damaged.*line 280 is not/, { "tiktoken.model": `${ranks}YWJj` }],
  [/tiktoken\.model is damaged.*line 280 is repeated/, { "tiktoken.model": `${ranks}YWJj 7` }],
  [/tiktoken\.model is damaged.*leaves a gap/, { "tiktoken.model": `${ranks}YWJj 4000000000` }],
  [/tiktoken\.model is damaged.*bytes have no token/, { "tiktoken.model": "" }],
  [/vocab\.json is damaged.*not two tokens/, { ...pair, "merges.txt": "abc" }],
  [/tokenizer\.json is missing/, { "vocab.json": {} }],
])("refuses with %s", (message, files) => {
  expect(() => loadTokenizer(folderWith(files), { tokenizer })).toThrow(message);
  expect(() => loadTokenizer(folderWith(files), { tokenizer })).toThrow(Refusal);
});

test.each([{ "tiktoken.model": ranks }, { ...pair, "tokenizer_config.json": {} }])(
  "a split is never guessed",
  (files) => {
    expect(() => loadTokenizer(folderWith(files))).toThrow("how text is split into words");
  },
);

test("the plan counts the form that is loaded, and no other", () => {
  const growth = (files: Record<string, unknown>) => tokenizerBytes(folderWith(files));
  expect(growth({ "tiktoken.model": ranks })).toBeGreaterThan(ranks.length);
  expect(growth({ "tokenizer.json": '{"merges": [ ]}' })).toBeGreaterThan(
    growth({ "tokenizer.json": '{"merges": [1]}' }),
  );
  expect(growth(pair)).toBeGreaterThan(0);
  expect(growth({ "tokenizer.json": "{}", "tiktoken.model": ranks })).toBe(growth({ "tokenizer.json": "{}" }));
});
