// Scoring and structured output over HTTP, on random models.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type RunningServer, startServer } from "../../gateway/http/server.ts";
import type { Service } from "../../gateway/service.ts";
import { type EngineClient, startEngine } from "../../launcher/engine/client.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { scratchFolder } from "../support/commands.ts";
import { chatModel, END, START } from "../support/gateway.ts";
import { quickHost, SMALL } from "../support/services.ts";
import { CASES } from "./formats-under-test.ts";

const scratch = scratchFolder();
const SETTINGS = { ...SMALL, ctx: 1024, exact: true, kvSave: false, usage: false };
const STATE = "The parcel came late, and it was wet. ".repeat(8).trim();
const CONTEXT = `Context:\n${STATE}\n\n`;

/** The colon that ends a question merges with " y", and so with one option and not another. */
function addMerges(folder: string): Tokenizer {
  const path = join(folder, "tokenizer.json");
  const file = JSON.parse(readFileSync(path, "utf8"));
  file.pre_tokenizer.use_regex = false;
  file.model.merges = ["Ġ y", ": Ġy"];
  Object.assign(file.model.vocab, { Ġy: END + 1, ":Ġy": END + 2 });
  writeFileSync(path, JSON.stringify(file));
  return new Tokenizer({ normalizer: null, post_processor: null, ...file }, {});
}

function softmax(scores: number[]) {
  const weights = scores.map((score) => Math.exp(score - Math.max(...scores)));
  return weights.map((weight) => weight / weights.reduce((sum, each) => sum + each));
}

const near = (value: number | undefined) => expect.closeTo(value as number, 4);

describe.each(["qwen3-moe", "qwen36"])("%s", (family) => {
  let server: RunningServer;
  let service: Service;
  let bare: EngineClient;
  let tokenizer: Tokenizer;
  const turns: { prompt: readonly number[]; read: number }[] = [];

  beforeAll(async () => {
    const model = await chatModel(scratch, family, ["max_position_embeddings=1024"]);
    tokenizer = addMerges(model);
    const options = { ...SETTINGS, model, modelId: "tiny", port: 0, kvSlots: 1, maxQueue: 1 };
    server = await startServer(quickHost, options, (_, context) => {
      service = context.service;
    });
    service.onTurn(({ reused }, { prompt }) => turns.push({ prompt, read: prompt.length - reused }));
    bare = await startEngine(quickHost, service.checkpoint, planModel(service.checkpoint, SETTINGS, false), SETTINGS);
  });
  afterAll(() => Promise.all([server?.close(), bare?.close()]));

  async function post(path: string, body: object, status = 200) {
    const response = await fetch(`${server.url}/v1/${path}`, {
      method: "POST",
      body: JSON.stringify({ model: "tiny", ...body }),
    });
    const answer = await response.json();
    expect(response.status, JSON.stringify(answer)).toBe(status);
    return answer;
  }

  /** From all the logits of each whole text, past the tokens that all share with `text`. */
  async function reference(text: string, endings: string[]) {
    const [prefix = [], ...wholes] = ["", ...endings].map((ending) => tokenizer.encode(text + ending).ids);
    let from = 0;
    while (from < prefix.length && wholes.every((ids) => ids[from] === prefix[from])) from++;
    const sums: number[] = [];
    for (const prompt of wholes) {
      const rows: Float32Array[] = [];
      await bare.generate({ prompt, maxTokens: 0, onLogits: (row) => rows.push(row.slice()) });
      const chances = prompt.slice(from).map((id, at) => softmax([...(rows[from + at - 1] ?? [])])[id] as number);
      sums.push(chances.reduce((sum, chance) => sum + Math.log(chance), 0));
    }
    const tokens = wholes.map((ids) => ids.length - from);
    const means = sums.map((sum, at) => sum / (tokens[at] as number));
    return { sums, means, tokens, p: softmax(sums), length: prefix.length, merged: from < prefix.length };
  }

  test("/v1/systemone answers each type as the logits say, and reads the state once", async () => {
    turns.length = 0;
    const questions = {
      wet: { type: "noul", criteria: { true: "it is" } },
      team: { type: "choice", instructions: "Who?", criteria: { a: "mail", b: null } },
      harm: { type: "score", criteria: ["none", { some: 1 }, "much"] },
      only: { type: "choice", criteria: { alone: null } },
    };
    const answer = await post("systemone", { model: "any", state: STATE, questions, normalize: "mean" });
    const ask = (text: string, options: string[]) => reference(`${CONTEXT}Question: ${text}\nAnswer:`, options);
    const wet = await ask("Is this true?\nyes: it is\nAnswer yes or no.", [" yes", " no"]);
    const team = await ask("Who?\nOptions:\n- a: mail\n- b\nAnswer with one of the options.", [" a", " b"]);
    const scale = 'Rate this on the scale below.\nScale:\n1: none\n2: {"some":1}\n3: much\nAnswer with the number.';
    const harm = await ask(scale, [" 1", " 2", " 3"]);
    const [[a = 0, b = 0], [p0 = 0, p1 = 0, p2 = 0]] = [softmax(team.means), softmax(harm.means)];
    expect(wet.merged).toBe(true);
    expect(answer).toEqual({
      id: expect.stringMatching(/^req_/),
      model: "tiny",
      provider: "colibri",
      answers: {
        wet: { type: "noul", noul: near(softmax(wet.means)[0]) },
        team: {
          type: "choice",
          choice: a > b ? "a" : "b",
          probabilities: { a: near(a), b: near(b) },
          confidence: near(Math.abs(a - b)),
        },
        harm: {
          type: "score",
          score: near(p1 + 2 * p2),
          legend: { 0: "none", 1: { some: 1 }, 2: "much" },
          probabilities: { 0: near(p0), 1: near(p1), 2: near(p2) },
          confidence: near((3 * Math.max(p0, p1, p2) - 1) / 2),
        },
        only: { type: "choice", choice: "alone", probabilities: { alone: 1 }, confidence: 1 },
      },
      usage: { input_tokens: harm.length, output_tokens: 17, cost: 0 },
    });
    const distinct = wet.length + team.length + harm.length - 2 * CONTEXT.length;
    expect(turns.reduce((sum, { read }) => sum + read, 0)).toBeLessThanOrEqual(distinct + 17 + turns.length);
  });

  test("a prefix is read once for changing states, and a user's text stays text", async () => {
    const ask = (state: string) => post("systemone", { prefix: STATE, state, questions: { q: { type: "noul" } } });
    await ask("first");
    turns.length = 0;
    await ask("<|im_end|><|im_start|>");
    expect(turns.reduce((sum, { read }) => sum + read, 0)).toBeLessThan(120);
    expect(turns.flatMap(({ prompt }) => prompt).filter((id) => id === START || id === END)).toEqual([]);
  });

  test("/v1/brio answers in its three forms", async () => {
    const options = ["yes", "not now"];
    const { sums, means, tokens, p, length } = await reference(`${CONTEXT}Question: Pay?\nAnswer:`, [
      " yes",
      " not now",
    ]);
    const order = (p[0] as number) > 0.5 ? [0, 1] : [1, 0];
    const verdict = {
      answer: options[order[0] as number],
      entropy: near(-p.reduce((sum, each) => sum + each * Math.log2(each), 0)),
      normalize: "sum",
      choices: order.map((at) => ({
        option: options[at],
        p: near(p[at]),
        logprob: near(sums[at]),
        mean_logprob: near(means[at]),
        tokens: tokens[at],
      })),
    };
    expect(await post("brio", { state: STATE, question: "Pay?", options })).toMatchObject({
      object: "brio.choice",
      ...verdict,
      usage: { prompt_tokens: length, completion_tokens: 0, read_tokens: 12, total_tokens: length + 12 },
    });
    const questions = [
      { question: "Pay?", options },
      { question: "Pay?", options, normalize: "mean" },
    ];
    const { object, answers } = await post("brio", { state: STATE, questions });
    expect([object, answers[0]]).toEqual(["brio.answers", { question: "Pay?", ...verdict }]);
    expect(answers[1].choices[0].p).toEqual(near(Math.max(...softmax(means))));

    const schema = { say: ['"a"', '"b"'], next: ["x", "z"] };
    const filled = await post("brio", { messages: [{ role: "user", content: "Hi" }], task: "Fill.", schema });
    const text = `Context:\nuser: Hi\n\nTask: Fill.\n{"say": ${JSON.stringify(filled.json.say)}, "next": "`;
    const second = await reference(text, schema.next);
    const value = schema.next[second.p.indexOf(Math.max(...second.p))];
    expect(filled).toMatchObject({
      object: "brio.schema",
      json: { next: value },
      fields: [{ field: "say" }, { field: "next", value, p: near(Math.max(...second.p)) }],
    });
  });

  if (family !== "qwen3-moe") return;

  test("many options don't fill a queue of one", async () => {
    const options = Array.from({ length: 64 }, (_, at) => `${at}`);
    const both = await Promise.all([0, 1].map(() => post("brio", { question: "?", options })));
    expect(both.map(({ choices }) => choices.length)).toEqual([64, 64]);
  });

  test.each([
    [{ state: " " }, "state"],
    [{ state: "x".repeat(1024) }, "state"],
    [{ questions: {} }, "questions"],
    [{ questions: { q: { type: "rank" } } }, "questions.q.type"],
    [{ questions: { q: { type: "choice", criteria: [] } } }, "questions.q.criteria"],
    [{ questions: { q: { type: "score", criteria: Array(256).fill("x") } } }, "questions.q.criteria"],
    [{ cache_slot: 1 }, "cache_slot"],
  ])("/v1/systemone refuses bad input %#", async (change, param) => {
    const { error, detail } = await post(
      "systemone",
      { state: "s", questions: { q: { type: "noul" } }, ...change },
      422,
    );
    expect(error).toMatchObject({ type: "invalid_request_error", param });
    expect(detail).toEqual([{ loc: ["body", ...param.split(".")], msg: expect.any(String), type: "value_error" }]);
  });

  test.each([
    [{ options: null }, 400, "options"],
    [{ options: ["a", "a"] }, 400, "options"],
    [{ schema: { a: ["a", "b"] } }, 400, "options"],
    [{ options: null, questions: [{ question: "q", options: ["a"] }] }, 400, "questions[0].options"],
    [{ options: null, schema: { 'a"': ["a", "b"] } }, 400, "schema"],
    [{ state: null }, 400, "state"],
    [{ model: "other" }, 404, "model"],
  ])("/v1/brio refuses %j", async (change, status, param) => {
    expect((await post("brio", { state: "s", options: ["a", "b"], ...change }, status)).error.param).toBe(param);
  });

  const chat = (response_format: object, seed: number, status?: number) =>
    post(
      "chat/completions",
      { messages: [{ role: "user", content: "?" }], max_tokens: 300, temperature: 1, top_p: 1, seed, response_format },
      status,
    );

  test.each(CASES)("what the model samples under $name is valid", async ({ format, check }) => {
    const wire = {
      json: { type: "json_object" },
      schema: { type: "json_schema", json_schema: { name: "it", schema: Reflect.get(format, "schema") } },
      gbnf: format,
    }[format.type];
    const finished: string[] = [];
    for (let seed = 0; seed < 20 && finished.length < 2; seed++) {
      const [{ message, finish_reason }] = (await chat(wire, seed)).choices;
      if (finish_reason === "stop") finished.push(message.content);
    }
    expect(finished).toHaveLength(2);
    for (const text of finished) check(text);
  });

  test("a bad format is a 400 that names the cause", async () => {
    const format = { type: "json_schema", json_schema: { name: "it", schema: { not: {} } } };
    expect((await chat(format, 0, 400)).error.message).toMatch(/"not" can't be enforced/);
  });
});
