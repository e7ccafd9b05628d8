import { expect, test } from "vitest";
import { stopTokens } from "../../launcher/text/generation.ts";
import { folderWith } from "./checkpoints.ts";

test("stop tokens are the union of all three fields", () => {
  const folder = folderWith({
    "config.json": { eos_token_id: 0, text_config: { eos_token_id: [5, 0] } },
    "generation_config.json": '\uFEFF{\r\n"eos_token_id": [7, 5]}\r\n',
  });
  expect(stopTokens(folder)).toEqual([0, 5, 7]);
});

test("a checkpoint may have none", () => {
  expect(stopTokens(folderWith({ "config.json": { eos_token_id: null } }))).toEqual([]);
});

test.each([["2"], [-1], [1.5], [[1, null]], [[[1]]], [2 ** 32]])("%j is refused with its file and field", (value) => {
  const field = { eos_token_id: value };
  expect(() => stopTokens(folderWith({ "config.json": { text_config: field } }))).toThrow(
    /config\.json: text_config\.eos_token_id is/,
  );
  expect(() => stopTokens(folderWith({ "config.json": {}, "generation_config.json": field }))).toThrow(
    /generation_config\.json: eos_token_id is/,
  );
});
