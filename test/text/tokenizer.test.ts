import { describe, expect, test } from "vitest";
import { Refusal } from "../../launcher/errors.ts";
import { strftime } from "../../launcher/text/strftime.ts";
import { hasTokenizer, loadTokenizer, type PromptOptions } from "../../launcher/text/tokenizer.ts";
import { BOS, byteLevel, bytesOf, EOS, FIRST_MERGE, folderWith } from "./checkpoints.ts";

function encode(files: Record<string, unknown>, options: Partial<PromptOptions> = {}, prompt = "hi"): number[] {
  const folder = folderWith({ "tokenizer.json": byteLevel(), ...files });
  return loadTokenizer(folder).encodePrompt(prompt, { raw: false, ...options });
}

const jinja = (source: string) => ({ "chat_template.jinja": source });
const config = (fields: object) => ({ "tokenizer_config.json": fields });

describe("chat templates", () => {
  const chat = {
    ...jinja(
      "{{ bos_token }}{% for m in messages %}\n{{ m.role }}:{{ m.content }}{{ eos_token }}\n{% endfor %}\n" +
        "  {% if add_generation_prompt and tools is none %}\nbot:{% endif %}\n",
    ),
    ...config({ bos_token: "<s>", eos_token: { content: "</s>" } }),
  };

  test("one user message, the generation prompt and a single BOS", () => {
    expect(encode(chat)).toEqual([BOS, ...bytesOf("user:hi"), EOS, ...bytesOf("\nbot:")]);
  });

  test("a raw prompt, or no template, gets the tokenizer's own special tokens", () => {
    expect(encode(jinja("{% broken"), { raw: true })).toEqual([BOS, ...bytesOf("hi")]);
    expect(encode({})).toEqual([BOS, ...bytesOf("hi")]);
  });

  test("BOM and CRLF change nothing", () => {
    const dirty = Object.entries({ ...chat, "tokenizer.json": byteLevel() }).map(([name, value]) => {
      const text = typeof value === "string" ? value : JSON.stringify(value, null, 1);
      return [name, `\uFEFF${text.replaceAll("\n", "\r\n")}`];
    });
    expect(encode(Object.fromEntries(dirty))).toEqual(encode(chat));
  });

  test("the sources have an order", () => {
    const json = { "chat_template.json": { chat_template: "c" } };
    const named = ["tool_use", "default"].map((name) => ({ name, template: name }));
    expect(encode({ ...json, ...config({ chat_template: "b" }), ...jinja("a") })).toEqual(bytesOf("a"));
    expect(encode({ ...json, ...config({ chat_template: "b" }) })).toEqual(bytesOf("b"));
    expect(encode({ ...json, ...config({ chat_template: named }) })).toEqual(bytesOf("default"));
    expect(encode(json)).toEqual(bytesOf("c"));
  });

  test("special_tokens_map.json supplies variables", () => {
    expect(encode({ ...jinja("{{ eos_token }}"), "special_tokens_map.json": { eos_token: "</s>" } })).toEqual([EOS]);
  });

  test("thinking is enable_thinking, and undefined unless given", () => {
    const files = jinja("{% if enable_thinking is undefined %}u{% elif enable_thinking %}y{% else %}n{% endif %}");
    expect([undefined, true, false].flatMap((thinking) => encode(files, { thinking }))).toEqual(bytesOf("uyn"));
  });

  test("thinking is refused where it would do nothing", () => {
    expect(() => encode(jinja("{# enable_thinking #}x"), { thinking: false })).toThrow(/never reads enable_thinking/);
    expect(() => encode(jinja("{{ enable_thinking }}"), { thinking: true, raw: true })).toThrow(/raw prompt/);
    expect(() => encode({}, { thinking: true })).toThrow(/has none/);
  });

  test("strftime_now is Python's", () => {
    expect(String.fromCharCode(...encode(jinja("{{ strftime_now('%F') }}")))).toMatch(/^\d{4}-\d\d-\d\d$/);
    expect(strftime(new Date(2025, 2, 4, 0, 5), "%A %B %d, %Y|%-d %b %y %I:%M %p %%")).toBe(
      "Tuesday March 04, 2025|4 Mar 25 12:05 AM %",
    );
  });
});

describe("tokenizer files", () => {
  test("digits and spaces are Unicode's", () => {
    expect(encode({}, {}, " ²")).toEqual([BOS, ...bytesOf(" ²")]);
    expect(encode({}, {}, "  \u0085")).toEqual([BOS, FIRST_MERGE, ...bytesOf("\u0085")]);
    expect(encode({}, {}, "  \uFEFF")).toEqual([BOS, ...bytesOf("  \uFEFF")]);
  });

  test("tokens that only tokenizer_config.json adds count", () => {
    expect(encode(config({ added_tokens_decoder: { 300: { content: "<x>" } } }), {}, "<x>")).toEqual([BOS, 300]);
  });

  test("a missing tokenizer points to --ids", () => {
    expect(hasTokenizer(folderWith({}))).toBe(false);
    expect(hasTokenizer(folderWith({ "tokenizer.json": byteLevel() }))).toBe(true);
    expect(() => loadTokenizer(folderWith({}))).toThrow(/tokenizer\.json is missing.*--ids/);
  });
});

test.each([
  [/tokenizer\.json is a Git LFS pointer/, { "tokenizer.json": "version https://git-lfs.github.com/spec/v1\n" }],
  [/tokenizer\.json is damaged/, { "tokenizer.json": '{"model": {' }],
  [/tokenizer\.json is damaged.*bad model/, { "tokenizer.json": {} }],
  [/tokenizer\.json.*Novel/, { "tokenizer.json": { ...byteLevel(), decoder: { type: "Novel" } } }],
  [/tokenizer_config\.json: added_tokens_decoder/, config({ added_tokens_decoder: [1] })],
  [/tokenizer_config\.json: chat_template must be/, config({ chat_template: 3 })],
  [/no template named "default"/, config({ chat_template: [{ name: "rag", template: "x" }] })],
  [/chat_template\.jinja could not be rendered/, jinja("{% if")],
  [/chat_template\.jinja.*needs a system turn/, jinja("{{ raise_exception('needs a system turn') }}")],
])("refuses with %s", (message, files) => {
  expect(() => encode(files)).toThrow(message);
  expect(() => encode(files)).toThrow(Refusal);
});
