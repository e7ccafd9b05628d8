// Both APIs through their official clients, on a model that says what the test chooses.
import { afterAll, describe, expect, test, vi } from "vitest";
import { scratchFolder } from "../support/commands.ts";
import { scriptedModel, startGateway } from "../support/gateway.ts";
import { all, asking, clientsOf, send, sendBytes } from "./clients.ts";

const KEY = "sesame";
const flags = ["--api-key", KEY, "--ctx", 65536, "--kv-slots", 1, "--max-queue", 1, "--max-body", 200_000];
const lists = ["--allowed-host", "box.test", "--allowed-host", "other.test", "--cors-origin", "+https://ui.test"];
const gateway = await startGateway(await scriptedModel(scratchFolder()), [...flags, ...lists]);
afterAll(() => gateway.stop());
const { openai, anthropic } = clientsOf(gateway, KEY);
const keyed = { "x-api-key": KEY };

const HELLO = "Hello, world! Ça va?";
const parameters = { type: "object" as const, properties: { city: { type: "string" } } };
const CITIES = [{ city: "Zürich" }, { city: "Oslo" }];

/** The prompt in tokens: a byte each, but for the two marks of each message, and the reply's mark and cue. */
function tokensOf(...messages: string[]): number {
  return messages.reduce((sum, text) => sum + Buffer.byteLength(text) + 3, 0) + "assistant\n".length + 2;
}

test.each([
  ["/v1/brio", { options: ["a", "b"] }],
  ["/v1/systemone", { questions: { a: { type: "noul" } } }],
])("%s names the fields that it ignores", async (path, body) => {
  const { status, headers } = await gateway.post(path, { ...body, state: "s", normalise: "mean" });
  expect([status, headers.get("x-coli-ignored")]).toEqual([200, "normalise"]);
});

describe("OpenAI", () => {
  const tools = [{ type: "function" as const, function: { name: "weather", parameters } }];

  test("chat, whole and streamed, with usage and reuse", async () => {
    const { data, response } = await openai.chat.completions.create(asking("hello")).withResponse();
    expect(data).toMatchObject({
      id: expect.stringMatching(/^chatcmpl-[0-9a-f]+$/),
      object: "chat.completion",
      choices: [{ message: { role: "assistant", content: HELLO }, finish_reason: "stop" }],
      usage: { prompt_tokens: tokensOf("user\nhello"), completion_tokens: 4 },
    });
    expect(response.headers.get("x-request-id")).toMatch(/^req_[0-9a-f]+$/);
    expect(response.headers.get("x-colibri-queue-wait-ms")).toMatch(/^\d+$/);
    const stream_options = { include_usage: true };
    const chunks = await all(openai.chat.completions.create({ ...asking("hello"), stream: true, stream_options }));
    expect(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("")).toBe(HELLO);
    expect(chunks.flatMap(({ choices }) => choices[0]?.finish_reason ?? [])).toEqual(["stop"]);
    const cached = { cached_tokens: tokensOf("user\nhello") - 1 };
    expect(chunks.at(-1)).toMatchObject({ choices: [], usage: { prompt_tokens_details: cached } });
  });

  test("limits, and stop strings that span tokens", async () => {
    const cut = await openai.chat.completions.create({ ...asking("hello"), max_completion_tokens: 2 });
    expect(cut.choices[0]).toMatchObject({ message: { content: "Hello, wor" }, finish_reason: "length" });
    const stream = openai.chat.completions.stream({ ...asking("hello"), stop: "world", max_tokens: 1e9 });
    const { choices } = await stream.finalChatCompletion();
    expect(choices[0]).toMatchObject({ message: { content: "Hello, " }, finish_reason: "stop" });
  });

  test("a stop string ahead of all text can be skipped", async () => {
    const request = { ...asking("hello"), stop: ["Hello,", "!"], x_colibri_ignore_leading_stop: true };
    expect((await openai.chat.completions.create(request)).choices[0].message.content).toBe(" world");
  });

  test("an effort asks for thinking, also of a model without levels", async () => {
    const request = { ...asking("2+2?"), reasoning_effort: "high" } as const;
    const { data, response } = await openai.chat.completions.create(request).withResponse();
    expect(data.choices[0].message).toMatchObject({ reasoning_content: "Let me see." });
    expect(response.headers.get("x-coli-ignored")).toBe("reasoning_effort");
    const overruled = await gateway.post("/v1/chat/completions", { ...request, enable_thinking: false, max_tokens: 1 });
    expect(overruled.headers.get("x-coli-ignored")).toBe("reasoning_effort");
  });

  test("a strict tool never gets arguments that break its schema", async () => {
    const call = (city: object, strict: boolean, more = {}) => {
      const described = { name: "weather", strict, parameters: { type: "object", properties: { city } } };
      return openai.chat.completions.create({
        ...asking("weather"),
        tools: [{ type: "function", function: described }],
        ...more,
      });
    };
    expect((await call({ type: "string" }, true)).choices[0].message.tool_calls).toHaveLength(2);
    const broken = { status: 502, code: "invalid_model_tool_call" };
    await expect(call({ enum: ["Zürich"] }, true)).rejects.toMatchObject(broken);
    await expect(call({ enum: ["Zürich"] }, false, { strict_tool_calls: true })).rejects.toMatchObject(broken);
    await expect(call({ $ref: "#/nowhere" }, true)).rejects.toMatchObject({ status: 400, param: "tools" });
  });

  test("thinking is apart from the answer", async () => {
    const request = { ...asking("2+2?"), enable_thinking: true };
    expect(await openai.chat.completions.create(request)).toMatchObject({
      choices: [{ message: { reasoning_content: "Let me see.", content: "It is four." } }],
      usage: { completion_tokens: 6, completion_tokens_details: { reasoning_tokens: 4 } },
    });
    const chunks = await all(openai.chat.completions.create({ ...request, stream: true }));
    const deltas = chunks.map(({ choices }) => choices[0]?.delta as { reasoning_content?: string });
    expect(deltas.map((delta) => delta.reasoning_content ?? "").join("")).toBe("Let me see.");
  });

  test("tool calls, and their results", async () => {
    const request = { ...asking("weather"), tools };
    const calls = CITIES.map((city) => ({ function: { name: "weather", arguments: JSON.stringify(city) } }));
    const called = { message: { content: "Looking.", tool_calls: calls }, finish_reason: "tool_calls" };
    const { choices } = await openai.chat.completions.create(request);
    expect(choices).toMatchObject([called]);
    expect((await openai.chat.completions.stream(request).finalChatCompletion()).choices).toMatchObject([called]);
    const single = await openai.chat.completions.create({ ...request, parallel_tool_calls: false });
    expect(single.choices).toMatchObject([{ ...called, message: { tool_calls: calls.slice(0, 1) } }]);

    const { message } = choices[0];
    const results = message.tool_calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "sunny" }));
    const next = await openai.chat.completions.create({
      ...request,
      messages: [...request.messages, message, ...results],
    });
    expect(next.choices[0].message.content).toBe("The sun shines.");
  });

  test("log-probabilities are the same whole and streamed", async () => {
    const request = { ...asking("hello"), logprobs: true, top_logprobs: 2 };
    const { logprobs } = (await openai.chat.completions.create(request)).choices[0];
    expect(Buffer.from(logprobs.content.flatMap(({ bytes }) => bytes)).toString()).toBe(HELLO);
    expect(logprobs.content[0].top_logprobs).toMatchObject([{ token: "Hello" }, { logprob: expect.closeTo(-32, 1) }]);
    const streamed = await openai.chat.completions.stream(request).finalChatCompletion();
    expect(streamed.choices[0].logprobs.content).toEqual(logprobs.content);
  });

  test("completions of text and of ids, with echo", async () => {
    const request = { model: "tiny", prompt: "é!", max_tokens: 2, echo: true, logprobs: 1 };
    const { choices } = await openai.completions.create(request);
    const near = (value: number) => expect.closeTo(value, 1);
    expect(choices[0]).toMatchObject({
      text: "é!la la ",
      logprobs: {
        tokens: ["bytes:\\xc3", "bytes:\\xa9", "!", "la ", "la "],
        token_logprobs: [null, near(-32), near(-32), near(0), near(0)],
        text_offset: [0, 0, 1, 2, 5],
      },
    });
    const ids = [[...Buffer.from("é!")]];
    const streamed = await all(openai.completions.create({ ...request, prompt: ids, stream: true }));
    expect(streamed.flatMap((chunk) => chunk.choices)).toEqual(choices);
    const plain = await all(openai.completions.create({ ...request, logprobs: null, stream: true }));
    expect(plain.map((chunk) => chunk.choices[0].text)).toEqual(["é!la ", "la ", ""]);
  });

  test("models", async () => {
    expect((await openai.models.list()).data).toMatchObject([{ id: "tiny", context_length: 65536 }]);
    expect(await anthropic.models.retrieve("tiny")).toMatchObject({ id: "tiny", type: "model" });
    await expect(openai.models.retrieve("a/b")).rejects.toMatchObject({ status: 404, code: "model_not_found" });
  });

  const saying = (...content: unknown[]) => ({ messages: [{ role: "user", content }] });
  test.each([
    [{ n: 2 }, "n", "not implemented"],
    [{ logit_bias: { 1: 5 } }, "logit_bias", "not implemented"],
    [{ min_p: 0.1 }, "min_p", "not implemented"],
    [{ modalities: ["audio"] }, "modalities", "not implemented"],
    [
      saying({ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } }),
      null,
      "content[0]: The family qwen3-moe takes no images",
    ],
    [saying({ type: "input_audio", input_audio: { data: "AAAA" } }), null, "takes no audio"],
    [saying({ type: "file" }), "messages[0].content[0].type", '"file" is not supported'],
    [{ messages: undefined }, "messages", "required"],
    [{ messages: Array(4097).fill(0) }, "messages", "4096"],
    [{ tools: Array(257).fill(0) }, "tools", "256"],
    [{ stop: [..."abcde"] }, "stop", "4"],
    [{ temperature: -1 }, "temperature", ">=0"],
    [{ max_tokens: 0 }, "max_tokens", "at least 1"],
    [{ cache_slot: 1 }, "cache_slot", "0 to 0"],
    [{ tools, tool_choice: { type: "function", function: { name: "x" } } }, "tool_choice", "not one of"],
  ])("refusal %# names its field", async (more, param, words) => {
    await expect(openai.chat.completions.create({ ...asking("hello"), ...more })).rejects.toMatchObject({
      status: 400,
      type: "invalid_request_error",
      param,
      message: expect.stringContaining(words),
    });
  });

  test("what asks for nothing is accepted, and what is unknown is named", async () => {
    const more = { n: 1, logit_bias: {}, user: "u", store: false, tools: [], stop: null, seed: -1, temprature: 1 };
    const response = await gateway.post("/v1/chat/completions", { ...asking("hello"), ...more, top_p: 0 });
    expect(await response.text()).toContain(HELLO);
    expect(response.headers.get("x-coli-ignored")).toBe("temprature");
  });

  test("a prompt that is too long is a plain 400, also for a stream", async () => {
    const request = { model: "tiny", prompt: Array(65536).fill(1), stream: true };
    await expect(openai.completions.create(request)).rejects.toMatchObject({ code: "context_length_exceeded" });
  });
});

describe("Anthropic", () => {
  const tools = [{ name: "weather", input_schema: parameters }];

  async function bothWays(request: Parameters<typeof anthropic.messages.stream>[0]) {
    const whole = await anthropic.messages.create({ ...request, stream: false });
    const { content, stop_reason, stop_sequence, usage } = await anthropic.messages.stream(request).finalMessage();
    const blocks = content.map((block) => ("id" in block ? { ...block, id: expect.any(String) } : block));
    expect(whole).toMatchObject({ content: blocks, stop_reason, stop_sequence, usage });
    return whole;
  }

  test("text, with an exact count", async () => {
    const { max_tokens, ...request } = { ...asking("hello"), system: "Be brief." };
    const input_tokens = tokensOf("system\nBe brief.", "user\nhello");
    expect(await anthropic.messages.countTokens(request)).toEqual({ input_tokens });
    expect(await bothWays({ ...request, max_tokens })).toMatchObject({
      content: [{ type: "text", text: HELLO }],
      stop_reason: "end_turn",
      usage: { input_tokens, output_tokens: 4 },
    });
    const { usage } = await bothWays({ ...request, max_tokens, cache_control: { type: "ephemeral" } });
    expect(usage).toMatchObject({ input_tokens: 1, cache_read_input_tokens: input_tokens - 1 });
  });

  test("limits and stop sequences", async () => {
    expect(await bothWays({ ...asking("hello"), max_tokens: 1 })).toMatchObject({ stop_reason: "max_tokens" });
    const stopped = await bothWays({ ...asking("hello"), stop_sequences: ["zz", "world"] });
    expect(stopped).toMatchObject({
      content: [{ text: "Hello, " }],
      stop_reason: "stop_sequence",
      stop_sequence: "world",
    });
  });

  test("thinking", async () => {
    const thinking = { type: "enabled", budget_tokens: 1024 } as const;
    const { content } = await bothWays({ ...asking("2+2?"), thinking });
    expect(content).toMatchObject([{ type: "thinking", thinking: "Let me see." }, { text: "It is four." }]);
    const omitted = await bothWays({ ...asking("2+2?"), thinking: { ...thinking, display: "omitted" } });
    expect(omitted.content).toMatchObject([{ thinking: "" }, { text: "It is four." }]);
    const cut = await bothWays({ ...asking("2+2?"), max_tokens: 12, thinking: { ...thinking, budget_tokens: 1 } });
    expect(cut.content).toMatchObject([{ thinking: "Let me" }, { text: "la " }]);
  });

  test("tool use, and its results", async () => {
    const request = { ...asking("weather"), tools };
    const { content, stop_reason } = await bothWays(request);
    expect(stop_reason).toBe("tool_use");
    expect(content).toMatchObject([{ text: "Looking." }, ...CITIES.map((input) => ({ name: "weather", input }))]);
    const results = content.slice(1).map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "sunny" }));
    const messages = [...request.messages, { role: "assistant", content }, { role: "user", content: results }];
    expect((await bothWays({ ...request, messages })).content).toMatchObject([{ text: "The sun shines." }]);
  });

  test("a last message of the assistant's is continued", async () => {
    const messages = [...asking("x").messages, { role: "assistant" as const, content: "So" }];
    const { input_tokens } = await anthropic.messages.countTokens({ model: "tiny", messages });
    expect(input_tokens).toBe(tokensOf("user\nx") - 1 + "So".length);
  });

  test.each([
    [{ max_tokens: undefined }, 400, "invalid_request_error", "max_tokens"],
    [{ messages: [{ role: "user", content: [{ type: "document" }] }] }, 400, "invalid_request_error", '"document"'],
    [{ tools: [{ type: "bash_20250124", name: "bash" }] }, 400, "invalid_request_error", "bash_20250124"],
    [{ model: "other" }, 404, "not_found_error", '"tiny"'],
  ])("refusal %# has this API's shape", async (more, status, type, words) => {
    await expect(anthropic.messages.create({ ...asking("hello"), ...more })).rejects.toMatchObject({
      status,
      error: { type: "error", error: { type, message: expect.stringContaining(words) } },
    });
  });
});

describe("telemetry", () => {
  test("/health, /experts, /profile and /metrics follow a turn", async () => {
    const before = await gateway.get("/experts");
    await openai.chat.completions.create(asking("hello"));
    const { scheduler, ...health } = await gateway.get("/health");
    expect(health).toMatchObject({ status: "ok", arch: "qwen3-moe", kv_slots: 1, tiers: { ram: 16 } });
    const after = await gateway.get("/experts");
    expect(after).toMatchObject({ rows: 2, cols: 8, seq: before.seq + 1, map: expect.stringMatching(/^\w{32}$/) });
    const { steps } = await gateway.get(`/experts?since=${before.live_seq}`);
    expect(steps).toHaveLength(after.live_seq - before.live_seq);
    const cells = steps
      .at(-1)
      .match(/.{4}/g)
      .map((hex: string) => Number.parseInt(hex, 16));
    expect(cells.map((cell: number) => cell >> 3)).toEqual([0, 0, 1, 1]);
    const hits = Buffer.from(after.hits, "hex").readUInt16LE();
    expect(cells.filter((cell: number) => !(hits & (1 << cell)))).toEqual([]);
    expect((await gateway.get(`/experts?since=${after.live_seq + 1}`)).steps).toEqual([]);
    const turn = (await gateway.get("/profile")).turns.at(-1);
    expect(turn).toMatchObject({ prompt_tokens: tokensOf("user\nhello"), completion_tokens: 4, forwards: 5 });
    const { body } = await send(gateway, "GET /metrics", keyed);
    expect(body).toContain(`\ncolibri_scheduler_completed_total ${scheduler.completed}\n`);
    expect(body).toContain(`\ncolibri_scheduler_queue_wait_seconds_count ${scheduler.admitted}\n`);
  });
});

describe("guards", () => {
  const status = async (...args: [string, Record<string, string>?]) => (await send(gateway, ...args)).status;
  const hello = JSON.stringify(asking("hello"));

  test("the key, in either header", async () => {
    for (const headers of [keyed, { authorization: `bearer ${KEY}` }, { ...keyed, authorization: "Bearer x" }])
      expect(await status("GET /v1/models", headers)).toBe(200);
    for (const headers of [{}, { "x-api-key": `${KEY}!` }, { authorization: KEY }, { authorization: "Bearer" }])
      expect((await send(gateway, "GET /metrics", headers)).body.error.code).toBe("invalid_api_key");
    expect((await send(gateway, "POST /v1/messages", {}, hello)).body.error.type).toBe("authentication_error");
    expect((await send(gateway, "GET /health")).body).toEqual({ status: "ok" });
    expect((await send(gateway, "GET /experts")).body).toMatchObject({ rows: 0, map: "" });
    expect((await send(gateway, "GET /profile")).body).toEqual({ seq: 0, turns: [] });
  });

  test("Host and Origin", async () => {
    for (const host of ["localhost:1", "[::1]:8000", "BOX.test", "other.test:80"])
      expect(await status("GET /health", { host })).toBe(200);
    for (const host of ["elsewhere.test", "localhost.elsewhere.test:8000"])
      expect(await status("GET /health", { host })).toBe(403);
    for (const origin of [gateway.url, "https://ui.test", "http://localhost:5173"]) {
      const body = JSON.stringify({ ...asking("hello"), stream: true });
      const allowed = { "access-control-allow-origin": origin };
      expect((await send(gateway, "POST /v1/messages", { ...keyed, origin }, body)).headers).toMatchObject(allowed);
      expect(await send(gateway, "OPTIONS /v1/messages", { origin })).toMatchObject({ status: 204, headers: allowed });
    }
    for (const origin of ["https://elsewhere.test", "null", "http://localhost:1"]) {
      const refused = await send(gateway, "POST /v1/chat/completions", { ...keyed, origin }, hello);
      expect(refused).toMatchObject({ status: 403, body: { error: { code: "forbidden" } } });
      expect(refused.headers).not.toHaveProperty("access-control-allow-origin");
    }
  });

  test("unknown routes, wrong methods and broken HTTP", async () => {
    const lost = await send(gateway, "POST /v1/embeddings", keyed, "not JSON");
    expect(lost).toMatchObject({ status: 404, body: { error: { code: "not_found" } } });
    expect((await send(gateway, "GET /v1/messages/batches", keyed)).body.error.type).toBe("not_found_error");
    const wrong = await send(gateway, "GET /v1/messages", keyed);
    expect(wrong).toMatchObject({ status: 405, headers: { allow: "POST" }, body: { type: "error" } });
    expect(await sendBytes(gateway, "nonsense\r\n\r\n")).toMatch(/^HTTP\/1.1 400 .*"invalid_http"/s);
  });

  test("a body may have a BOM or a charset", async () => {
    const body = JSON.stringify({ model: "tiny", prompt: "é", echo: true, max_tokens: 0 });
    for (const [type, bytes] of [
      ["application/json; charset=UTF-8", Buffer.from(`\uFEFF${body}\r\n`)],
      ["text/plain", Buffer.from(`\uFEFF${body}`, "utf16le")],
      ['application/json;charset="ISO-8859-1"', Buffer.from(body, "latin1")],
    ] as const) {
      const response = await send(gateway, "POST /v1/completions", { ...keyed, "content-type": type }, bytes);
      expect(response.body).toMatchObject({ choices: [{ text: "é" }] });
    }
  });

  test.each([
    ["", "JSON object"],
    ["[]", "JSON object"],
    ["{", "not usable JSON"],
    ['{"a":1e999}', "too large"],
    ['{"a":"\\ud800"}', "surrogate"],
    [`{"a":${"[".repeat(64)}${"]".repeat(64)}}`, "deeper than 64"],
    [Buffer.of(0x22, 0xff, 0x22), "utf-8"],
    [" ".repeat(200_001), "larger than 200000"],
  ])("bad body %#", async (body, words) => {
    const { status, body: answer } = await send(gateway, "POST /v1/chat/completions", keyed, body);
    expect({ status, message: answer.error.message }).toEqual({ status: 400, message: expect.stringContaining(words) });
  });

  test("a body that is declared too large is refused before it is sent", async () => {
    const head = `POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nx-api-key: ${KEY}\r\nConnection: close\r\n`;
    expect(await sendBytes(gateway, `${head}Content-Length: 1000000000\r\n\r\n`)).toMatch(/ 400 .*larger than/s);
  });
});

describe("clients that wait or leave, and engines that die", () => {
  const endless = { ...asking("sing"), max_tokens: 65536 };
  const counts = async () => (await gateway.get("/health")).scheduler;
  const until = (expected: object) =>
    vi.waitFor(async () => expect(await counts()).toMatchObject(expected), { timeout: 60_000, interval: 10 });

  test.each([true, false])("with stream %s, a full queue is 429 and a disconnect ends the job", async (stream) => {
    const { cancelled } = await counts();
    const [running, queued] = [new AbortController(), new AbortController()];
    // They are held to the end, since fetch hangs up when an unread response is collected.
    const held = [gateway.post("/v1/chat/completions", { ...endless, stream }, running.signal).catch(() => {})];
    await until({ active: 1 });
    held.push(gateway.post("/v1/messages", { ...endless, stream }, queued.signal).catch(() => {}));
    await until({ queued: 1 });
    const full = await gateway.post("/v1/chat/completions", { ...endless, stream });
    expect([full.status, full.headers.get("retry-after")]).toEqual([429, "1"]);
    expect((await full.json()).error).toMatchObject({ code: "queue_full", type: "rate_limit_error" });
    queued.abort();
    await until({ active: 1, queued: 0, cancelled: cancelled + 1 });
    running.abort();
    await until({ active: 0, cancelled: cancelled + 2 });
    await Promise.all(held);
  });

  test("an engine's death ends a stream with an error, and shutdown does too", async () => {
    const doomed = await openai.chat.completions.create({ ...endless, stream: true });
    process.kill((await gateway.get("/health")).engine.pid, "SIGKILL");
    await expect(all(doomed)).rejects.toMatchObject({ code: "engine_error" });
    const last = await anthropic.messages.create({ ...endless, stream: true });
    expect(await gateway.get("/health")).toMatchObject({ status: "ok", engine_restarts: 1 });
    const stopped = gateway.stop("SIGINT");
    await expect(all(last)).rejects.toMatchObject({ error: { error: { type: "overloaded_error" } } });
    expect(await stopped).toBe(0);
    expect(gateway.stderr()).not.toMatch(/request failed|^\s+at /m);
  });
});
