// `coli serve` on random weights: sampling, formats, a fuzz of requests, and the command's own behaviour.
import { once } from "node:events";
import { connect } from "node:net";
import { basename } from "node:path";
import fc from "fast-check";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { SERVER_LIMITS } from "../../gateway/http/limits.ts";
import { all, asking, clientsOf, sendBytes } from "../gateway/clients.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { bareModel, chatModel, startGateway } from "../support/gateway.ts";

const scratch = scratchFolder();
const folder = await chatModel(scratch, "qwen3-moe", ["max_position_embeddings=32768"]);
const gateway = await startGateway(folder, ["--max-tokens", 40, "--ctx", 2048]);
afterAll(() => gateway.stop());
const { openai, anthropic } = clientsOf(gateway);

async function sample(more: object) {
  const request = { ...asking("hi"), max_tokens: 1000, ignore_eos: true, logprobs: true, ...more };
  const { choices } = await openai.chat.completions.create(request);
  return choices[0].logprobs.content.map(({ token }) => token);
}

test("a seed repeats, each option of sampling reaches the engine, and --max-tokens is a ceiling", async () => {
  const [first, again, other, greedy] = await Promise.all(
    [{ seed: 1 }, { seed: 1 }, { seed: 2 }, { temperature: 0 }].map(sample),
  );
  expect(first).toHaveLength(40);
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
  for (const narrow of [{ top_k: 1 }, { top_p: 0 }]) expect(await sample(narrow)).toEqual(greedy);
  for (const penalty of [{ presence_penalty: -2 }, { frequency_penalty: -2 }, { repetition_penalty: 0.1 }])
    expect(await sample({ temperature: 0, ...penalty })).not.toEqual(greedy);
});

const schema = {
  type: "object",
  properties: { ok: { enum: ["yes", "no"] } },
  required: ["ok"],
  additionalProperties: false,
};

test("response formats constrain both APIs", async () => {
  const request = { ...asking("hi"), max_tokens: 40, seed: 3 };
  const say = async (response_format: object) =>
    (await openai.chat.completions.create({ ...request, response_format })).choices[0].message.content;
  const shaped = { ok: expect.stringMatching(/^(yes|no)$/) };
  expect(JSON.parse(await say({ type: "json_schema", json_schema: { name: "a", schema } }))).toEqual(shaped);
  expect(await say({ type: "gbnf", grammar: 'root ::= "é" [0-9]{3}' })).toMatch(/^é\d{3}$/);
  expect(await say({ type: "json_object" })).toMatch(/^\{/);
  await expect(say({ type: "gbnf", grammar: "root ::= (" })).rejects.toMatchObject({ status: 400 });
  const { content } = await anthropic.messages.create({
    ...request,
    output_config: { format: { type: "json_schema", schema } },
  });
  expect(JSON.parse(content[0].text)).toEqual(shaped);
});

const common = {
  model: "tiny",
  max_tokens: 2,
  stream: false,
  temperature: 1,
  top_p: 0.5,
  top_k: 3,
  seed: 1,
  cache_slot: 0,
};
const openAiCommon = {
  ...common,
  stop: ["x"],
  presence_penalty: 1,
  repetition_penalty: 2,
  stream_options: { include_usage: true },
};
const parts = [{ type: "text", text: "hi" }];
const VALID = {
  "/v1/completions": {
    ...openAiCommon,
    prompt: [1, 2],
    echo: true,
    logprobs: 1,
    response_format: { type: "gbnf", grammar: 'root ::= "a"' },
  },
  "/v1/chat/completions": {
    ...openAiCommon,
    messages: [
      { role: "user", content: parts },
      {
        role: "assistant",
        reasoning_content: "r",
        tool_calls: [{ id: "1", function: { name: "f", arguments: "{}" } }],
      },
      { role: "tool", tool_call_id: "1", content: "ok" },
    ],
    tools: [{ type: "function", function: { name: "f", description: "d", strict: true, parameters: schema } }],
    tool_choice: "auto",
    response_format: { type: "json_schema", json_schema: { schema } },
    chat_template_kwargs: { enable_thinking: true },
    logprobs: true,
    top_logprobs: 1,
  },
  "/v1/messages": {
    ...common,
    system: parts,
    messages: [
      { role: "user", content: "hi" },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "r" },
          { type: "tool_use", id: "1", name: "f", input: { a: 1 } },
        ],
      },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "1", content: parts }] },
    ],
    tools: [{ name: "f", input_schema: schema }],
    tool_choice: { type: "tool", name: "f" },
    thinking: { type: "disabled" },
    stop_sequences: ["x"],
  },
};

function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [[key], ...pathsIn(item).map((path) => [key, ...path])]);
}

function replaced(value: unknown, [key, ...rest]: string[], by: unknown): unknown {
  if (key === undefined) return by;
  if (typeof value !== "object" || value === null) return value;
  return Object.assign(Array.isArray(value) ? [] : {}, value, { [key]: replaced(Reflect.get(value, key), rest, by) });
}

const odd = fc.oneof(
  fc.constantFrom(
    undefined,
    null,
    true,
    false,
    0,
    -1,
    1.5,
    5e-324,
    1e-40,
    2 ** 31,
    2 ** 53,
    1e308,
    [],
    {},
    [[]],
    [null],
  ),
  fc.constantFrom(
    "",
    " ",
    "\0",
    "\n",
    "__proto__",
    "constructor",
    "<|im_end|>",
    "{{ 1 }}",
    "assistant",
    "required",
    "😀",
  ),
  fc.jsonValue({ maxDepth: 3 }),
);

test.each(Object.entries(VALID))("no damaged request to %s fails the server", async (route, valid) => {
  const first = await gateway.post(route, valid);
  expect(first.status, await first.text()).toBe(200);
  const changes = fc.array(fc.tuple(fc.constantFrom(...pathsIn(valid)), odd), { minLength: 1, maxLength: 2 });
  const survives = fc.asyncProperty(changes, fc.boolean(), async (list, stream) => {
    const body = list.reduce((body: unknown, [path, by]) => replaced(body, path, by), { ...valid, stream });
    const response = await gateway.post(route, body as object, AbortSignal.timeout(60_000));
    const text = await response.text();
    expect([200, 400, 404], text).toContain(response.status);
    if (response.ok) expect(text).not.toMatch(/^data: \{("type":)?"error"/m);
    else expect(JSON.parse(text).error.message).toMatch(/\w/);
  });
  await fc.assert(survives, { seed: 8, numRuns: 200 });
  expect(await gateway.get("/health")).toMatchObject({ engine_restarts: 0, scheduler: { active: 0, failed: 0 } });
});

test("megabytes of text are refused without being tokenised", async () => {
  const text = "a".repeat(4_000_000);
  const questions = { q: { type: "noul" } };
  for (const [route, body] of [
    ["/v1/completions", { prompt: text }],
    ["/v1/chat/completions", asking(text)],
    ["/v1/messages/count_tokens", asking(text)],
    ["/v1/systemone", { state: text, questions }],
  ] as const)
    expect(await (await gateway.post(route, body)).text()).toContain("far more than the context of 2048");
});

test("a request that never arrives whole is ended", async () => {
  // A server of its own, since on a busy machine whole requests may take this long too.
  const hasty = await startGateway(folder, ["--ctx", 64, "--read-timeout", 1]);
  onTestFinished(() => void hasty.stop());
  const head = "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\n";
  const answers = await Promise.all(
    ["", head, `${head}Content-Length: 9\r\n\r\n{`].map((bytes) => sendBytes(hasty, bytes)),
  );
  for (const answer of answers) expect(answer).toMatch(/^HTTP\/1.1 408 .*--read-timeout/s);
  expect(gateway.stderr() + hasty.stderr()).not.toMatch(/request failed|^\s+at /m);
});

test("a busy port, and an open address without a key, are refused before the model is opened", async () => {
  const serve = (...flags: unknown[]) => refusal(coli(["serve", "--model", scratch, "--port", gateway.port, ...flags]));
  expect(await serve()).toContain(`Port ${gateway.port} of 127.0.0.1 is in use`);
  expect(await serve("--host", "0.0.0.0")).toContain("--api-key");
});

test("without a tokenizer it completes ids, keeps a silent stream alive, and limits connections", async () => {
  const bare = await bareModel(scratch, "qwen3-moe", ["max_position_embeddings=32768"]);
  const server = await startGateway(bare, ["--ctx", 32768, "--kv-slots", 1], { env: { COLI_MODEL_ID: "" } });
  onTestFinished(() => void server.stop());
  expect(server.model).toBe(basename(bare));
  const client = clientsOf(server).openai;
  const request = { model: server.model, prompt: [1, 2, 3], temperature: 0, ignore_eos: true };
  const { ids } = await json(
    coli(["run", "--model", bare, "--ids", "1,2,3", "--max-tokens", 5, "--ignore-eos", "--json"]),
  );
  const chunks = await all(client.completions.create({ ...request, max_tokens: 5, stream: true }));
  expect(chunks.map(({ choices }) => choices[0].text).join("")).toBe(` ${ids.join(" ")}`);
  await expect(client.completions.create({ ...request, prompt: "hi" })).rejects.toThrow(/400.*tokenizer/);

  const { pid } = (await server.get("/health")).engine;
  const stream = await client.completions.create({ ...request, stream: true });
  process.kill(pid, "SIGSTOP");
  try {
    for await (const { choices } of stream) {
      expect(choices[0].finish_reason).toBeNull();
      if (choices[0].text === "") break;
    }
  } finally {
    process.kill(pid, "SIGCONT");
  }

  const sockets = Array.from({ length: SERVER_LIMITS.connectionsPerAddress + 1 }, () =>
    connect(server.port, "127.0.0.1"),
  );
  await Promise.any(sockets.map((socket) => once(socket.resume(), "close")));
  expect(Math.max(...sockets.map(({ bytesRead }) => bytesRead))).toBe(0);
  expect(await server.stop()).toBe(0);
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});
