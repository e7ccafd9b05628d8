// renderings.json holds what the publishers' code gives for each conversation. ‹…› is a piece encoded as plain text.
import { describe, expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { ChatFormat, type ChatMessage, type ChatOptions } from "../../launcher/text/chat-format.ts";
import { Shield } from "../../launcher/text/shield.ts";
import { loadTokenizer } from "../../launcher/text/tokenizer.ts";
import { BOS, byteLevel, bytesOf, FIRST_MERGE, folderWith } from "./checkpoints.ts";
import renderings from "./renderings.json" with { type: "json" };

const question = [{ role: "user", content: "hi" }];

describe.each(
  families.flatMap(({ id, chat, replies }) =>
    chat && id in (renderings[0]?.direct ?? {}) ? [{ id, replies, ...chat }] : [],
  ),
)("our template for $id", ({ id, source, template, replies }) => {
  const render = (messages: readonly ChatMessage[], options: ChatOptions = {}): string =>
    new ChatFormat({ source, origin: template }, replies ?? {}, {}, new Shield([]))
      .render(messages, options)
      .map(({ text, plain }) => (plain ? `‹${text}›` : text))
      .join("");

  test.each(renderings)("renders $name as the publisher does", ({ messages, tools, effort, thinking, direct }) => {
    expect(thinking).toHaveProperty([id], render(messages, { tools, effort, thinking: true }));
    expect(direct).toHaveProperty([id], render(messages, { tools, thinking: false }));
    expect(render(messages, { tools })).toBe(render(messages, { tools, thinking: id === "kimi-k3" }));
  });

  test.runIf(id !== "deepseek-v4")("writes an image among the texts of a message", () => {
    const image = { type: "image", width: 640, height: 48 } as const;
    const content = [{ type: "text", text: "a" }, image, image, { type: "text", text: "b" }] as const;
    const sized = "<|media_begin|>image 640x48<|media_content|><|media_pad|><|media_end|>";
    const written = {
      "deepseek-v41": "<｜User｜>a\n\n<｜deepseek_image｜>\n\n<｜deepseek_image｜>\n\nb<｜Assistant｜>",
      "kimi-k3": `<|sep|>‹a›${sized}${sized}‹b›<|close|>`,
    }[id];
    expect(render([{ role: "user", content }])).toContain(written);
  });

  test("refuses unknown roles", () => {
    expect(() => render([{ role: "robot", content: "" }])).toThrow("has no role robot");
    expect(render(question, { tools: [] })).toBe(render(question));
  });
});

describe("a family's template", () => {
  const chat = { template: "ours.jinja", source: "<s>{{ plain_text(' ') + plain_text(messages[0].content) }}" };
  const load = (files = {}) => loadTokenizer(folderWith({ "tokenizer.json": byteLevel(), ...files }), { chat });

  test("encodes plain pieces apart, and without special tokens", () => {
    expect(load().encodePrompt(" ", { raw: false })).toEqual([BOS, ...bytesOf("  ")]);
    expect(load().encodePrompt("<s>  ", { raw: false })).toEqual([BOS, ...bytesOf(" <s>"), FIRST_MERGE]);
  });

  test("gives way to the checkpoint's own", () => {
    expect(load({ "chat_template.jinja": "theirs" }).encodeChat(question, {})).toEqual(bytesOf("theirs"));
  });

  test("is all that a checkpoint without one can chat with", () => {
    const bare = loadTokenizer(folderWith({ "tokenizer.json": byteLevel() }));
    expect([load().hasChat(), bare.hasChat()]).toEqual([true, false]);
    expect(() => bare.encodeChat(question, {})).toThrow("has no chat template");
  });
});
