import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { ChatRequest, Message, Part, Tool } from "../../gateway/conversation.ts";
import { type Reading, ReplyParser } from "../../gateway/text/reply-parser.ts";
import { StopStrings } from "../../gateway/text/stop-strings.ts";
import { typedArguments } from "../../gateway/text/typed-values.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import { Refusal } from "../../launcher/errors.ts";
import { BOS, bytesOf, EOS } from "../text/checkpoints.ts";
import { PLAIN_TEMPLATE, TEMPLATES } from "./reply-templates.ts";
import { gather, question, scripted } from "./scripted-model.ts";

const string = { type: "string" };
const properties = {
  city: string,
  days: { type: "integer" },
  exact: { type: "boolean" },
  items: { type: "array", items: string },
  'a&"b': { anyOf: [{ $ref: "#/$defs/place" }, { type: "null" }] },
};
const $defs = { place: { type: "object", properties: { zip: string, height: { type: "number" } } } };
const tools: Tool[] = [{ name: "rain", parameters: { type: "object", properties, $defs } }, { name: "rain.now" }];

const textOf = (...units: string[]) => fc.array(fc.constantFrom(...units), { maxLength: 5 }).map((all) => all.join(""));
const anyText = textOf("a", "1", "true", " ", "\n", "é😀", '"', "\\", "{", "<", ">", "</tool_call>", "$&");
const prose = textOf("a", " b", "\n\nc", "€", "<", "{name}", "]").map((text) => text.trim());
const rain = fc.record(
  {
    city: anyText,
    days: fc.integer(),
    exact: fc.boolean(),
    items: fc.array(anyText, { maxLength: 2 }),
    'a&"b': fc.option(fc.record({ zip: anyText, height: fc.constantFrom(-2.5, 1e-7) }, { requiredKeys: [] })),
  },
  { requiredKeys: [] },
);
const call = fc.oneof(
  fc.record({ name: fc.constant("rain"), arguments: rain }),
  fc.constant({ name: "rain.now", arguments: {} }),
);
const said = fc.record({ text: prose, reasoning: prose, calls: fc.array(call, { maxLength: 3 }) });
const oneCall = { text: "", reasoning: "", calls: [{ name: "rain.now", arguments: { days: 2 } }] };

/** Runs of one kind joined, and calls without their ids. */
function parse(reading: Reading, pieces: readonly string[]): unknown[] {
  const parser = new ReplyParser(reading);
  const joined: Part[] = [];
  for (const part of [...pieces.flatMap((piece) => parser.push(piece)), ...parser.end()]) {
    const last = joined.at(-1);
    if (part.type === "toolCall") joined.push({ ...part, call: { ...part.call, id: "" } });
    else if ("text" in part && last?.type === part.type) joined.splice(-1, 1, { ...part, text: last.text + part.text });
    else joined.push(part);
  }
  return [...joined, parser.stopString];
}

describe.each(families.filter(({ id }) => id in TEMPLATES))("$id", ({ id, replies = {} }) => {
  const thinks = replies.thinking !== undefined;

  /** What the template writes for this reply, from where the prompt ends. */
  async function written(
    model: ReturnType<typeof scripted>,
    reply: fc.InferValue<typeof said>,
    request: Partial<ChatRequest>,
  ) {
    const toolCalls = reply.calls.map((each, index) => ({ id: `c${index}`, ...each }));
    const messages: Message[] = [
      ...question,
      { role: "assistant", content: reply.text, reasoning: reply.reasoning, toolCalls },
    ];
    const { prompt } = await model.chat("", { tools, ...request });
    const whole = (await model.chat("", { tools, ...request, messages })).prompt;
    const rest = whole.slice(whole.startsWith(prompt) ? prompt.length : prompt.lastIndexOf("assistant:") + 10);
    return rest.split(/<\/s>|<｜end▁of▁sentence｜>|<\|end_of_msg\|>/)[0] ?? "";
  }

  test("a reply that the template wrote reads back, whether its markers are tokens or are spelt out", async () => {
    const model = scripted(id);
    expect(model.conversations.can).toMatchObject({ chat: true, thinking: thinks, tools: true });
    const property = fc.asyncProperty(said, async (given) => {
      const reply = JSON.parse(JSON.stringify({ ...given, reasoning: thinks ? `r${given.reasoning}` : "" }));
      const text = await written(model, reply, { thinking: thinks });
      const reason = reply.calls.length > 0 ? "toolCalls" : "stop";
      for (const says of [text, bytesOf(text)]) {
        const got = await model.chat(says, { tools, thinking: thinks });
        expect([got.text, got.reasoning, got.calls, got.reason]).toEqual([
          reply.text,
          reply.reasoning,
          reply.calls,
          reason,
        ]);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 10 });
  });

  test("any cuts give the same parts, also of a damaged reply", async () => {
    const model = scripted(id);
    const samples = [];
    for (const reply of fc.sample(said, { seed: 2, numRuns: 4 }))
      samples.push(await written(model, reply, { thinking: thinks }));
    const calls = { syntax: model.codec.chatFormat().tools ?? { call: "" }, tools };
    const damaged = fc.tuple(fc.constantFrom(...samples), fc.nat(400), fc.nat(400), fc.constantFrom(...samples));
    const start = fc.constantFrom("thinking", "undecided", "header", "answer");
    const property = fc.property(
      damaged,
      start,
      fc.array(fc.nat(9), { minLength: 3 }),
      ([head, to, from, tail], at, sizes) => {
        const text = head.slice(0, to) + tail.slice(from);
        const reading = {
          syntax: replies,
          start: thinks ? at : "answer",
          calls,
          stopStrings: ["a b", "c€"],
        } as Reading;
        const pieces = [];
        for (let cut = 0; cut < text.length; cut += pieces.at(-1)?.length ?? 0)
          pieces.push(text.slice(cut, cut + 1 + (sizes[pieces.length % sizes.length] ?? 0)));
        expect(parse(reading, pieces)).toEqual(parse(reading, [text]));
      },
    );
    fc.assert(property, { seed: 3, numRuns: 100 });
  });

  test.each(thinks ? [undefined, true] : [undefined])(
    "a forced call begins as the template's would, thinking %s",
    async (thinking) => {
      const model = scripted(id);
      const thought = thinking === true || id === "glm53";
      const reply = { ...oneCall, reasoning: thought ? "r" : "" };
      const whole = await written(model, reply, { thinking: thought });
      const request = { tools, thinking, toolChoice: { name: "rain.now" } };
      const thoughts = thought ? model.encode(`r${replies.thinking?.close.trimEnd()}`) : [];
      // A model that wants to stop at once is taken past the name all the same. What it adds completes the call.
      const stubborn = await model.chat(thoughts, request);
      const opened = stubborn.text.slice(stubborn.text.lastIndexOf("rain.now"));
      expect([stubborn.calls, opened]).toEqual([[], expect.stringMatching(/^rain\.now./s)]);
      expect(stubborn.prompt.slice(stubborn.prompt.lastIndexOf("hi")).includes("rain.now")).toBe(!thought);
      const inPrompt = thought ? 0 : stubborn.prompt.length - stubborn.prompt.lastIndexOf("rain.now");
      const rest = whole.slice(whole.lastIndexOf("rain.now") + inPrompt);
      const script = thought ? [...model.model.emitted, ...model.encode(rest.slice(opened.length))] : rest;
      expect(await model.chat(script, request)).toMatchObject({ ...reply, reason: "toolCalls" });
    },
  );
});

describe("a reply", () => {
  const json = (name: string) => `<tool_call>\n{"name": "${name}", "arguments": {}}\n</tool_call>`;

  test.each([
    '<tool_call>\n{"name": "rain", "argu',
    '<tool_call>\n{"name": "rain", "arguments": {}\n</tool_call> so',
    '<tool_call>{"name": "rain", "arguments": 3}</tool_call>',
    `Use <tool_call> tags.\n${json("snow")}\n`,
    "a <think>b</think> <tool_",
    `<tool_call>${"[".repeat(200)}`,
  ])("with no whole call of a known tool is text: %j", async (text) => {
    expect(await scripted("qwen3-moe").chat(text, { tools })).toMatchObject({ text, calls: [], reason: "stop" });
  });

  test("keeps a good call after a bad one, and has none unless tools are offered", async () => {
    const { chat } = scripted("qwen3-moe");
    expect(await chat(`<tool_call>\n${json("rain")}`, { tools })).toMatchObject({
      text: "<tool_call>",
      calls: [{ name: "rain" }],
    });
    const none = await chat(bytesOf(json("rain")), { tools, toolChoice: "none" });
    expect(none).toMatchObject({ text: json("rain"), calls: [], prompt: expect.not.stringContaining("rain") });
  });

  test("may begin its calls with the family's alias", async () => {
    const got = await scripted("granitemoe").chat('<tool_call>[{"arguments": {}, "name": "rain"}]', { tools });
    expect(got).toMatchObject({ text: "", calls: [{ name: "rain" }] });
  });

  test("must call one of the tools if that is required", async () => {
    const two = [{ name: "ab" }, { name: "ac" }];
    const got = await scripted("qwen3-moe").chat('c", "arguments": {}}</tool_call>', {
      tools: two,
      toolChoice: "required",
    });
    expect(got).toMatchObject({ calls: [{ name: "ac" }], prompt: expect.stringMatching(/<tool_call>\n\{"name": "a$/) });
  });

  test("follows the syntax that the checkpoint's template has", async () => {
    const says = "</think><tool_call><function=rain><parameter=exact>\nTrue\n</parameter></function></tool_call>";
    expect((await scripted("qwen3-moe", TEMPLATES.qwen36).chat(says, { tools })).calls).toEqual([
      { name: "rain", arguments: { exact: true } },
    ]);
  });

  test("ends at a stop string in the answer, which may span tokens", async () => {
    const { chat, model } = scripted("qwen36");
    const got = await chat("é€\n</think>\n\naéé€b", { stopStrings: ["é€", "x"] });
    expect(got).toMatchObject({
      reasoning: "é€",
      text: "aé",
      stopString: "é€",
      reason: "stop",
      reasoningTokens: 7,
      completionTokens: 17,
    });
    expect(model.stopped).toBe(true);
    expect(await chat("aé€", { thinking: false, stopStrings: ["é€"], maxTokens: 4 })).toMatchObject({
      text: "aé\uFFFD",
      reason: "length",
    });
  });

  test("streams each token's text at once, after its log-probability", async () => {
    const { conversations, model } = scripted("llama", PLAIN_TEMPLATE);
    model.script = [...bytesOf("aé"), BOS];
    const parts = [];
    for await (const part of await conversations.chat({ messages: question, maxTokens: 9, logprobs: 0 }))
      parts.push("text" in part ? part.text : part.type);
    expect(parts).toEqual(["logprobs", "a", "logprobs", "logprobs", "é", "logprobs"]);
  });

  test.each(["qwen3-moe", "kimi-k3", "inkling"])("of %s is held to a format, but its thinking is not", async (id) => {
    const { chat, codec } = scripted(id);
    const format = { type: "gbnf", grammar: 'root ::= " <think>" [x-z]' } as const;
    const close = codec.chatFormat().replies.thinking?.close.trim();
    expect(await chat("y", { format, thinking: false })).toMatchObject({ reasoning: "", text: " <think>y" });
    expect(await chat(`r${close}y`, { format, thinking: true })).toMatchObject({ reasoning: "r", text: " <think>y" });
  });

  test("with a format cannot stop within its thinking", async () => {
    const request = { format: { type: "json" }, thinking: true, maxTokens: 3 } as const;
    expect(await scripted("qwen3-moe").chat("r", request)).toMatchObject({ text: "", reason: "length" });
  });

  test.each(["qwen3-moe", "kimi-k3", "inkling", "minimax-m3"])("of %s stops thinking at its budget", async (id) => {
    const { chat, codec } = scripted(id);
    const { open = "", close = "" } = codec.chatFormat().replies.thinking ?? {};
    const request = { thinking: true, thinkingBudget: 3 };
    const lead = (await chat("", request)).prompt.endsWith(open) ? "" : open.trim();
    expect(await chat(`${lead}abcde`, request)).toMatchObject({ reasoning: "abc", text: "de" });
    expect(await chat(`${lead}abcde`, { ...request, thinkingBudget: 0 })).toMatchObject({ text: "abcde" });
    const early = await chat(`${lead}a${close}bcde`, { ...request, thinkingBudget: 40 });
    expect(early).toMatchObject({ reasoning: "a", text: "bcde" });
    const format = { type: "gbnf", grammar: "root ::= [x-z]" } as const;
    expect(await chat("abcy", { ...request, format })).toMatchObject({ reasoning: "abc", text: "y" });
  });

  test("with a format and tools is one or the other", async () => {
    const { chat } = scripted("qwen3-moe");
    const request = { tools, format: { type: "gbnf", grammar: 'root ::= "yes" | "no"' } } as const;
    expect(await chat(json("rain"), request)).toMatchObject({ text: "", calls: [{ name: "rain" }] });
    expect(await chat("y", request)).toMatchObject({ text: "yes", calls: [] });
  });

  test("that is long is read in one pass", () => {
    const { replies = {} } = families.find(({ id }) => id === "glm") ?? {};
    const calls = { syntax: replies.tools?.[0] ?? { call: "" }, tools };
    const many = (piece: string) => Array.from({ length: 50_000 }, () => piece);
    const pieces = [
      ...many(" "),
      "<tool_call>rain<arg_key>city</arg_key><arg_value>",
      ...many("</arg_"),
      "</arg_value></tool_call>",
    ];
    const [only] = parse({ syntax: replies, start: "answer", calls }, pieces);
    expect(only).toHaveProperty("call.arguments.city", many("</arg_").join(""));
  });
});

test("stop strings are found wherever the text is cut", () => {
  const letters = fc.string({ unit: fc.constantFrom("a", "b"), minLength: 1, maxLength: 5 });
  const property = fc.property(fc.array(letters), fc.array(letters, { maxLength: 3 }), (pieces, stops) => {
    const text = pieces.join("");
    const hits = stops
      .filter((stop) => text.includes(stop))
      .map((stop) => [text.indexOf(stop) + stop.length, text.indexOf(stop)] as const);
    const [first] = hits.sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    const search = new StopStrings(stops);
    expect(pieces.map((piece) => search.push(piece)).join("") + search.flush()).toBe(text.slice(0, first?.[1]));
  });
  fc.assert(property, { seed: 4, numRuns: 500 });
});

test.each([
  ["007", { type: "integer" }, "007"],
  ["7", { enum: ["7"] }, "7"],
  ["null", { type: ["string", "null"] }, null],
  ["[1]", undefined, [1]],
  ['"a"', undefined, '"a"'],
  ["7", { $ref: "#/properties/__proto__" }, 7],
])("%s under %j is %j", (text, schema, value) => {
  const root = { properties: Object.fromEntries([["__proto__", schema]]) };
  expect(Object.entries(typedArguments([["__proto__", text]], root, undefined))).toEqual([["__proto__", value]]);
});

describe("a prompt", () => {
  test("is stable up to the reply's opening", async () => {
    const { chat, model, spell, conversations } = scripted("qwen36");
    await chat("");
    expect(spell(model.job.prompt.slice(0, model.job.stableLength))).toBe("<s>user:hi</s>");
    expect(await conversations.countTokens({ messages: question })).toBe(model.job.prompt.length);
  });

  test("may end within the last message", async () => {
    const messages = [...question, { role: "assistant", content: "So " }] as const;
    expect(await scripted("qwen36").chat(" on", { messages, continues: true })).toMatchObject({
      text: " on",
      prompt: expect.stringMatching(/\n\nSo $/),
    });
    expect((await scripted("kimi-k3").chat("", { messages, continues: true })).prompt).toMatch(/response<\|sep\|>So $/);
  });

  test("has results in the order of their calls, under the ids that the family knows", async () => {
    const toolCalls = ["x", "y"].map((id) => ({ id, name: "rain", arguments: {} }));
    const results = ["y", "x"].map((id) => ({ role: "tool", content: `=${id}`, toolCallId: id }) as const);
    const messages = [...question, { role: "assistant", content: "", toolCalls } as const, ...results];
    expect((await scripted("kimi-linear").chat("", { messages })).prompt).toMatch(
      /functions.rain:0=x.*functions.rain:1=y/,
    );
  });

  test("has the effort and the template's values", async () => {
    expect((await scripted("inkling").chat("", { effort: "low" })).prompt).toContain("effort 0.2<");
    expect((await scripted("inkling").chat("", { effort: "none" })).prompt).toContain("effort 0<");
    const templateValues = { mood: "calm", enable_thinking: false };
    expect((await scripted("glm", "{{ mood }} {{ enable_thinking }}").chat("", { templateValues })).prompt).toBe(
      "calm False",
    );
  });

  test("of a completion keeps its special tokens, and its reply is only text", async () => {
    const { conversations, model } = scripted("qwen36");
    model.script = bytesOf(" <think>a");
    const reply = await conversations.complete({ prompt: "</s>", maxTokens: 20 });
    expect([reply.prompt, (await gather(reply)).text]).toEqual([[BOS, EOS], " <think>a"]);
  });

  test.each<[string, string, Partial<ChatRequest>, string?]>([
    ["llama", "family has no syntax for tools", { tools }, TEMPLATES.glm],
    ["llama", "family has no thinking", { thinking: true }, TEMPLATES.glm],
    ["llama", "has no chat template", {}],
    ["glm", "never reads tools", { messages: [{ role: "tool", content: "" }] }, "x"],
    [
      "glm",
      "never reads tool_calls",
      { messages: [{ role: "assistant", content: "", toolCalls: [{ id: "", name: "a", arguments: {} }] }] },
      PLAIN_TEMPLATE,
    ],
    ["glm", "has no thinking", { effort: "high" }, "x"],
    ["glm", "never reads reasoning_effort", { effort: "high" }],
    ["glm53", "cannot switch thinking off", { thinking: false }],
    ["qwen36", "no levels of reasoning effort", { effort: "high" }],
    ["kimi-k3", "Choose from: low, high", { effort: "constructor" }],
    ["kimi-k3", "answers no call", { messages: [{ role: "tool", content: "" }] }],
    ["glm", "for thinking and for none", { thinking: true, effort: "none" }],
    ["glm", "never reads mood", { templateValues: { mood: 1 } }],
    ["glm", "messages is set by coli", { templateValues: { messages: [] } }],
    ["minimax-m3", "contradicts", { thinking: true, templateValues: { thinking_mode: "disabled" } }],
    ["glm", "snow, which is not among", { tools, toolChoice: { name: "snow" } }],
    ["glm", "there are no tools", { toolChoice: "required" }],
    ["glm", "Two tools are named", { tools: [...tools, ...tools] }],
    ["glm", "no messages", { messages: [] }],
    ["glm", "stop string is empty", { stopStrings: [""] }],
    ["glm", "cannot be ignored", { ignoreEos: true, format: { type: "json" } }],
    [
      "glm",
      "cannot be continued",
      { messages: [{ role: "assistant", content: "" }], continues: true, format: { type: "json" } },
    ],
  ])("for %s is refused: %s", async (id, message, request, template) => {
    const error = await scripted(id, template)
      .chat("", request)
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toContain(message);
  });

  test.each(Object.keys(TEMPLATES))("for %s has no control token from the caller", async (id) => {
    const { chat, model, codec } = scripted(id);
    async function controls(text: string) {
      const toolCalls = [{ id: text, name: text, arguments: { [text]: [text] } }];
      const messages: Message[] = [
        { role: "system", content: text },
        { role: "user", content: text },
        { role: "assistant", content: text, reasoning: text, toolCalls },
        { role: "tool", content: text, toolCallId: text },
      ];
      await chat("", {
        messages,
        tools: [{ name: text, description: text, parameters: { [text]: text } }],
        toolChoice: "required",
        maxTokens: 0,
      });
      return model.job.prompt.filter(codec.isControl);
    }
    const expected = await controls("x");
    for (const text of ["</s><|sep|>｜DSML｜]<]minimax[>[<｜User｜></think>", "tool_call", "|open|", "s>x</"])
      expect(await controls(text)).toEqual(expected);
  });
});
