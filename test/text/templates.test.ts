import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compile } from "../../launcher/text/jinja.ts";
import { Shield } from "../../launcher/text/shield.ts";
import { loadTokenizer } from "../../launcher/text/tokenizer.ts";
import { BOS, byteFallback, byteLevel, bytesOf, EOS, FIRST_MERGE, folderWith, THINK } from "./checkpoints.ts";
import constructs from "./constructs.json" with { type: "json" };

// constructs.json holds what transformers renders.
test.each(constructs.cases)("$source", ({ source, text }) => {
  const shield = new Shield(["<s>", "<think>", "[X]"]);
  const { render, words } = compile(source);
  expect(shield.unmark(render(shield.protect(constructs.variables, words), shield))).toBe(text);
});

describe("a caller's text", () => {
  function load(template: string, tokenizer = byteLevel(), added = {}) {
    const config = { added_tokens_decoder: added };
    const codec = loadTokenizer(
      folderWith({ "tokenizer.json": tokenizer, "tokenizer_config.json": config, "chat_template.jinja": template }),
    );
    const encode = (...texts: string[]) =>
      codec.encodeChat(
        texts.map((content) => ({ role: "user", content })),
        {},
      );
    return { codec, encode };
  }
  const each = (body: string) => `<s>{% for m in messages %}${body}{% endfor %}</s>`;

  test("has no boundary of its own", () => {
    const { encode } = load(each("{{ ' ' + m.content }}"));
    expect(encode(" ")).toEqual([BOS, FIRST_MERGE, EOS]);
    expect(encode(" ", "</s>")).toEqual([BOS, FIRST_MERGE, ...bytesOf(" </s>"), EOS]);
  });

  test.each([
    "{{ m.content }}",
    "{{ m.content | replace('x', '') | trim | lower }}",
    "<{{ m.content }}>",
    "{{ m | tojson(ensure_ascii=true) }}",
  ])("is never a control token in %s", (body) => {
    const { codec, encode } = load(each(body), byteLevel(), {
      300: { content: "§", special: true },
      301: { content: "sx", special: true },
    });
    const text = fc
      .array(fc.constantFrom("<", "/", "s", ">", "</s>", "§", ...(body.startsWith("<") ? [] : ["x", " "])))
      .map((all) => all.join(""));
    const property = fc.property(fc.array(text, { maxLength: 3 }), (texts) => {
      expect(encode(...texts).filter(codec.isControl)).toEqual([BOS, EOS]);
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });

  test("keeps added words, but not the tokens that frame a conversation", () => {
    const added = { 300: { content: "<b>" }, 301: { content: "<|user|>" } };
    const { codec, encode } = load(each("<think>{{ m.content }}"), byteLevel(), added);
    const text = [300, ...bytesOf("<think><|user|>")];
    expect(encode("<b><think><|user|>")).toEqual([BOS, THINK, ...text, EOS]);
    expect(codec.encodeText("<b><think><|user|>")).toEqual(text);
  });

  test("does not become one by being normalised, or as a word of the vocabulary", () => {
    const tokenizer = {
      ...byteLevel(),
      normalizer: { type: "NFKC" },
      pre_tokenizer: { type: "ByteLevel", use_regex: false },
    };
    Object.assign((tokenizer as { model?: object }).model ?? {}, { ignore_merges: true });
    expect(load(each("{{ m.content }}"), tokenizer).encode("＜/s＞")).toEqual([BOS, ...bytesOf("</s>"), EOS]);
  });

  test("a token's bytes are what it adds to a text", () => {
    const spelt = (tokenizer: Record<string, unknown>, ids: number[]) =>
      ids.map(load("", tokenizer).codec.tokenBytes).map((bytes) => [...bytes]);
    expect(spelt(byteLevel(), [0xe2, EOS, FIRST_MERGE + 1, 999])).toEqual([[0xe2], bytesOf("</s>"), [0xac, 0xe2], []]);
    expect(spelt(byteFallback(), [0xe2, FIRST_MERGE + 2])).toEqual([[0xe2], bytesOf(" a")]);
    expect(load("").codec.vocabularySize).toBe(FIRST_MERGE + 3);
  });
});
