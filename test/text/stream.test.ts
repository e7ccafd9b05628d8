import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { textStream } from "../../launcher/text/stream.ts";
import { loadTokenizer, type TextCodec } from "../../launcher/text/tokenizer.ts";
import { BOS, byteFallback, byteLevel, bytesOf, EOS, FIRST_MERGE, folderWith, THINK } from "./checkpoints.ts";

function piecesOf(codec: TextCodec, ids: number[]): string[] {
  const stream = codec.stream();
  return [...ids.map((id) => stream.push(id)), stream.end()];
}

describe.each([byteLevel, byteFallback].map((make) => [make.name, make] as const))("%s", (_, make) => {
  const load = (): TextCodec => loadTokenizer(folderWith({ "tokenizer.json": make() }));

  test("any ids stream as whole characters that join to decode", () => {
    const codec = load();
    const character = fc.constantFrom(" ", "é", "€", "😀", "\uFEFF", "\uFFFD").map(bytesOf);
    const part = fc.oneof(
      character,
      character.map((bytes) => bytes.slice(0, -1)),
      fc.integer({ min: 0x7e, max: 0xff }).map((id) => [id]),
      fc.integer({ min: BOS, max: FIRST_MERGE + 5 }).map((id) => [id]),
    );
    const property = fc.property(fc.array(part, { maxLength: 20, size: "max" }), (parts) => {
      const pieces = piecesOf(codec, parts.flat());
      expect(pieces.join("")).toBe(codec.decode(parts.flat()));
      expect(pieces.filter((piece) => /\p{Surrogate}/u.test(piece))).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  test("text survives encoding and streaming", () => {
    const codec = load();
    const text = fc.string({ unit: "binary" }).map((rest) => `a${rest.replaceAll("▁", "")} . n't  \uFEFF`);
    const property = fc.property(text, (prompt) => {
      expect(piecesOf(codec, codec.encodePrompt(prompt, { raw: true })).join("")).toBe(prompt);
    });
    fc.assert(property, { seed: 2 });
  });

  test("a character comes out with its last byte", () => {
    expect(piecesOf(load(), bytesOf("x😀"))).toEqual(["x", "", "", "", "😀", ""]);
    expect(piecesOf(load(), bytesOf("😀").slice(0, 2))).toEqual(["", "", "\uFFFD"]);
  });

  test("special tokens and padding ids are skipped, other added tokens are not", () => {
    expect(load().decode([BOS, 0xc3, 99_999, EOS, 0xa9, THINK])).toBe("é<think>");
    expect(load().decode([])).toBe("");
  });
});

test("the work per token is bounded, even when no character ever completes", () => {
  let longest = 0;
  const decode = (ids: number[]): string => {
    longest = Math.max(longest, ids.length);
    return Buffer.from(ids).toString();
  };
  const stream = textStream(decode, () => true);
  for (let count = 0; count < 1000; count++) stream.push(0xf0);
  expect(longest).toBeLessThan(8);
});
