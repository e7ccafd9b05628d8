// Images and audio through the official clients, on a real engine.
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { afterAll, expect, test, vi } from "vitest";
import { scratchFolder } from "../support/commands.ts";
import { startGateway } from "../support/gateway.ts";
import { mediaCase, mediaChatModel, png } from "../support/media-model.ts";
import { all, clientsOf, send } from "./clients.ts";

const { folder } = await mediaChatModel(scratchFolder(), "inkling");
const gateway = await startGateway(folder, ["--ctx", 256, "--kv-slots", 1, "--max-queue", 1]);
afterAll(() => gateway.stop());
const { openai, anthropic } = clientsOf(gateway);

// Enlarged by half, and in tiles of 12 pixels: 3 lines of 4.
const [ONE, OTHER, ROWS] = [png(30, 24, 1), png(30, 24, 2), 12];
const SOUND = readFileSync(mediaCase("inkling").files.find(({ modality }) => modality === "audio").path);
const text = (text: string) => ({ type: "text", text });
const url = (url: string) => ({ type: "image_url", image_url: { url } });
const image = (bytes: Buffer) => url(`data:image/png;base64,${bytes.toString("base64")}`);
const audio = (bytes: Buffer) => ({
  type: "input_audio",
  input_audio: { data: bytes.toString("base64"), format: "wav" },
});
const block = (bytes: Buffer) => ({
  type: "image",
  source: { type: "base64", media_type: "image/png", data: bytes.toString("base64") },
});
const saying = (...content) => ({
  model: "tiny",
  messages: [{ role: "user", content }],
  max_tokens: 4,
  temperature: 0,
});
const ask = (...content) => openai.chat.completions.create({ ...saying(...content), logprobs: true });
const scores = ({ choices }) => choices[0].logprobs.content.map(({ logprob }) => logprob);

test("the model says what it takes", async () => {
  expect((await openai.models.list()).data).toMatchObject([{ input_modalities: ["text", "image", "audio"] }]);
});

test("the answer depends on the image, whose rows are counted in both APIs", async () => {
  const [bare, one, other] = [
    await ask(text("[]Hi")),
    await ask(image(ONE), text("Hi")),
    await ask(image(OTHER), text("Hi")),
  ];
  const tokens = bare.usage.prompt_tokens + ROWS;
  expect([one.usage.prompt_tokens, other.usage.prompt_tokens]).toEqual([tokens, tokens]);
  expect(scores(other)).not.toEqual(scores(one));
  expect(other.usage.prompt_tokens_details.cached_tokens).toBeLessThanOrEqual("?user\n[".length);

  const { max_tokens, ...counted } = saying(block(ONE), text("Hi"));
  expect(await anthropic.messages.countTokens(counted)).toEqual({ input_tokens: tokens });
  const message = await anthropic.messages.create({ ...counted, max_tokens });
  expect(message).toMatchObject({
    content: [{ text: one.choices[0].message.content }],
    usage: { input_tokens: tokens },
  });
});

test("audio beside an image streams, under a grammar and penalties", async () => {
  const chunks = await all(
    openai.chat.completions.create({
      ...saying(audio(SOUND), text("and"), image(ONE)),
      stream: true,
      repetition_penalty: 1.3,
      presence_penalty: 1,
      response_format: { type: "gbnf", grammar: 'root ::= "yes" | "no"' },
    }),
  );
  expect(chunks.map(({ choices }) => choices[0].delta.content ?? "").join("")).toMatch(/^(yes|no)$/);
});

test("text that spells a placeholder stays text", async () => {
  const [plain, spelt] = [await ask(image(ONE)), await ask(image(ONE), text("<|image"), text("|><|image|>"))];
  expect(spelt.usage.prompt_tokens - plain.usage.prompt_tokens).toBe(2 * "<|image|>".length);
});

test("a tool's result may have an image", async () => {
  const count = (...content) =>
    anthropic.messages.countTokens({
      model: "tiny",
      messages: [
        { role: "assistant", content: [{ type: "tool_use", id: "a", name: "look", input: {} }] },
        { role: "user", content: [{ type: "tool_result", tool_use_id: "a", content }] },
      ],
    });
  expect((await count(block(ONE))).input_tokens).toBe((await count(text("[]"))).input_tokens + ROWS);
  await expect(count(text(""), block(SOUND))).rejects.toThrow("messages[1].content[0].content[1]");
});

test.each([
  ["an address", [url(`${gateway.url}/health`)], /content\[0\]\.image_url\.url: .*fetches no URL/],
  ["bad base64", [url("data:image/png;base64,@@")], /must be base64/],
  ["a cut image", [text("a"), image(ONE.subarray(0, 900))], /messages\[0\]\.content\[1\]/],
  ["an image as audio", [audio(ONE)], /messages\[0\]\.content\[0\].*WAV/],
  ["more than the context", Array(50).fill(image(ONE)), /content\[21\] take 264 tokens/],
  ["too many files", Array(257).fill(image(ONE)), /257 files/],
])("%s is refused by name, and the next request succeeds", async (_, content, message) => {
  await expect(ask(...content)).rejects.toMatchObject({ status: 400, message: expect.stringMatching(message) });
  expect((await ask(image(ONE))).usage.completion_tokens).toBe(4);
});

test("Anthropic's URL source is refused, as is a ban on scaling", async () => {
  const unscaled = { ...block(ONE), transformations: { oversized_image: "error" } };
  await expect(anthropic.messages.create(saying(unscaled))).rejects.toThrow(/400 .*oversized_image.*not implemented/);
  const linked = { type: "image", source: { type: "url", url: `${gateway.url}/health` } };
  await expect(anthropic.messages.create(saying(linked))).rejects.toThrow(/400 .*source\.type.*fetches no URL/);
});

test("a body may be as large as a photo, but only as many are open as the queue takes", async () => {
  const padded = Buffer.concat([ONE, Buffer.alloc(4 << 20)]);
  const open = [0, 1].map(() =>
    request(`${gateway.url}/v1/chat/completions`, { method: "POST", agent: false }).on("error", () => {}),
  );
  for (const each of open) each.write("{");
  const chunked = async () => (await send(gateway, "POST /v1/chat/completions", {}, "{}")).status;
  await vi.waitFor(async () => expect(await chunked()).toBe(429), 20_000);
  for (const each of open) each.destroy();
  await vi.waitFor(async () => expect(await chunked()).toBe(400), 20_000);
  expect(scores(await ask(image(padded)))).toEqual(scores(await ask(image(ONE))));
});
