// The whole token on a device: sessions behave as they do on the CPU. Each start compiles its pipelines again, so one
// engine answers many questions.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { keyedFields } from "../../launcher/engine/frames.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { scratchFolder } from "../support/commands.ts";
import {
  type Answer,
  answerIn,
  type Flags,
  host,
  logitsOf,
  makeModel,
  randomIds,
  type Served,
  serve,
  submitFrame,
} from "../support/engines.ts";
import { DEVICE_LOST, type Machine, OUT_OF_DEVICE_MEMORY, serveOn } from "../support/vulkan.ts";

const scratch = scratchFolder();
/** Batches up to this size give a row the same bits. */
const NARROW = 17;
// Sampled, so that the reply doesn't repeat itself.
const SAMPLED = { maxTokens: 14, temperature: 2, keys: ["seed=3"] };

function modelOf(id: string, options = {}): Promise<Checkpoint> {
  return makeModel(scratch, casesOf(host.oracles, id)[0] as string, options);
}

function onDevice<Result>(
  model: Checkpoint,
  flags: Flags,
  use: (served: Served) => Promise<Result>,
  machine: Machine = {},
) {
  return serveOn(machine, model, flags, async (served) => {
    await served.answer([1], { maxTokens: 1 });
    expect(keyedFields(served.last).gpu_whole_token).toBe("1");
    return use(served);
  });
}

function submissionsIn(log: string): number {
  return readFileSync(log, "utf8").match(/vkQueueSubmit/g)?.length ?? 0;
}

function expectClose(actual: Answer, expected: Answer): void {
  const [got, wanted] = [logitsOf(actual), logitsOf(expected)];
  const error = Math.max(...wanted.map((value, at) => Math.abs(value - (got[at] as number))));
  expect(error / Math.max(...wanted.map(Math.abs))).toBeLessThan(1e-4);
  expect(actual.ids).toEqual(expected.ids);
}

/** With more of everything than a workgroup has threads, or a tile queries. */
function wideModel(): Promise<Checkpoint> {
  const config = JSON.parse(readFileSync(join(host.oracles, "qwen3-moe/plain/config.json"), "utf8"));
  const sizes = { hidden_size: 136, num_attention_heads: 10, num_key_value_heads: 1, head_dim: 136 };
  const experts = { num_hidden_layers: 2, num_experts: 130, num_experts_per_tok: 8, moe_intermediate_size: 8 };
  const folder = mkdtempSync(join(scratch, "config-"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, ...sizes, ...experts }));
  return makeModel(scratch, folder);
}

// A plain cache, recurrent state, and rings. The oracle cases take every family through a pass.
describe.each([
  ["a wide qwen3-moe in int4", wideModel, { quant: "int4", chunk: 135 }],
  ["qwen36", () => modelOf("qwen36"), { chunk: 64 }],
  ["inkling", () => modelOf("inkling"), { chunk: 64 }],
] as const)("%s", (_, make, more) => {
  it("gives the CPU's logits and counts its routes, and they take each other's snapshots", async () => {
    const model = await make();
    const prompt = randomIds(model, 140); // past a segment of attention, and every window has wrapped
    const flags = { exact: true, ...more };
    const begin = async (served: Served) => {
      const first = await served.answer(prompt);
      const { "prefill.expert_hits": prefill, "decode.expert_hits": decode } = keyedFields(served.last);
      return { first, hits: [Number(prefill), Number(decode)], snapshot: await served.save() };
    };
    const resume = async (served: Served, { first, snapshot }: Awaited<ReturnType<typeof begin>>) => {
      await served.answer([2, 3], { maxTokens: 1 });
      expect(await served.restore(snapshot)).toMatch(/^RESTORED /);
      const next = await served.answer([...prompt, ...first.ids, 1]);
      expect(served.reused).toBeGreaterThanOrEqual(prompt.length);
      return next;
    };
    await serve(model, flags, async (cpu) =>
      onDevice(model, flags, async (gpu) => {
        const [here, there] = [await begin(cpu), await begin(gpu)];
        expectClose(there.first, here.first);
        expect(there.hits).toEqual(here.hits);
        expect(there.hits).not.toContain(Number.NaN);
        expectClose(await resume(gpu, here), await resume(cpu, there));
      }),
    );
  });
});

describe.each(["qwen36", "inkling"])("sessions of %s, with a cache in float16,", (id) => {
  it("keep their bits beside others, through a fork, and whether drafts are right or wrong", async () => {
    const model = await modelOf(id);
    const prompts = [60, 9, 20].map((length, seed) => randomIds(model, length, seed));
    const [prompt] = prompts as [number[]];
    const fork = [...prompt.slice(0, -3), 7, 8];
    const alone: Answer[] = [];
    const forked = await onDevice(model, { exact: false, chunk: NARROW, slots: 3 }, async (served) => {
      for (const each of prompts) alone.push(await served.answer(each, SAMPLED));
      const afresh = await served.answer(fork);

      await served.answer([1], { maxTokens: 1 });
      for (const [slot, each] of prompts.entries())
        served.engine.send(submitFrame(each, { ...SAMPLED, id: `s${slot}`, slot }));
      const frames = [];
      for (const _ of prompts) frames.push(...(await served.until(/^DONE /)));
      expect(prompts.map((_, slot) => answerIn(frames, `s${slot}`))).toEqual(alone);
      return afresh;
    });

    const reply = alone[0] as Answer;
    const spoilt = reply.ids.map((token, at) => (at % 5 === 4 ? (token + 1) % model.sizes.logits : token));
    const corpus = join(scratch, `corpus of ${id}`);
    writeFileSync(corpus, [...prompt.slice(-8), ...spoilt].join(" "));
    await onDevice(model, { exact: false, chunk: 11, draft: 8, "draft-corpus": corpus }, async (served) => {
      expect(await served.answer(prompt, SAMPLED)).toEqual(reply);
      const { draft_proposed, draft_accepted } = keyedFields(served.last);
      expect(Number(draft_accepted)).toBeGreaterThan(0);
      expect(Number(draft_accepted)).toBeLessThan(Number(draft_proposed));
      expect(await served.answer(fork)).toEqual(forked);
    });
  });
});

it("runs a draft head on the device, with the CPU's guesses", async () => {
  const model = await modelOf("qwen36", { draftHead: true });
  const flags = { exact: true, mtp: true, draft: 3, chunk: NARROW };
  const guess = async (served: Served) => {
    served.engine.send(submitFrame(randomIds(model, 50), { keys: ["guesses=1"] }));
    const frames = await served.until(/^(DONE|ERROR) /);
    const guesses = frames.filter(({ fields }) => fields[0] === "GUESS");
    expect(guesses.length).toBeGreaterThan(3);
    const logits = Buffer.concat(guesses.map(({ payload }) => payload)).toString("base64");
    return { ids: [...answerIn(frames).ids, ...guesses.map(({ fields }) => Number(fields[5]))], logits };
  };
  expectClose(await onDevice(model, flags, guess), await serve(model, flags, guess));
});

it("ends the engine if a draft's copy of the state fails, since no later pass would run", async () => {
  const model = await modelOf("qwen36");
  const [corpus, log] = [join(scratch, "short corpus"), join(scratch, "drafts")];
  const prompt = randomIds(model, 8);
  const { ids } = await serve(model, { exact: true }, (served) => served.answer(prompt));
  writeFileSync(corpus, [...prompt, ...ids].join(" "));
  const flags = { draft: 2, "draft-corpus": corpus };
  const warm = await onDevice(model, flags, async () => submissionsIn(log), { log });
  // The prompt and one plain step come before the first draft.
  const fault = ["vkQueueSubmit", warm + 3, OUT_OF_DEVICE_MEMORY] as const;
  let reply = "";
  const ask = async (served: Served) => {
    served.engine.send(submitFrame(prompt));
    reply = (await served.until(/^(DONE|ERROR) /)).at(-1)?.fields.join(" ") ?? "";
  };
  await expect(onDevice(model, flags, ask, { fault })).rejects.toThrow(/out of device memory/);
  expect(reply).toMatch(/^ERROR .*out of device memory/);
});

it("leaves a pass whose routes are trimmed to the host", async () => {
  await serveOn({}, await modelOf("olmoe"), { topk: 1 }, async (served) => {
    await served.answer([1, 2, 3]);
    expect(keyedFields(served.last)).toMatchObject({ backend: "vulkan", gpu_whole_token: "0" });
  });
});

it("cuts a pass that would run long into several submissions, which changes no bit", async () => {
  const model = await wideModel();
  const prefill = (name: string, machine: Machine) => {
    const log = join(scratch, name);
    const ask = async (served: Served) => {
      const before = submissionsIn(log);
      const answer = await served.answer(randomIds(model, 100), { maxTokens: 1 });
      return { answer, submissions: submissionsIn(log) - before };
    };
    return onDevice(model, { chunk: 100 }, ask, { ...machine, log });
  };
  // What is long for an emulated device is short for a card.
  const [slow, fast] = [await prefill("emulated", {}), await prefill("card", { vram: 1e9 })];
  expect(fast.submissions).toBe(1);
  // In each of two layers: the queries, attention, and its output's product.
  expect(slow.submissions).toBeGreaterThanOrEqual(6);
  expect(slow.answer).toEqual(fast.answer);
});

it("takes one submission a pass and times its phases, and can't save what a lost device held", async () => {
  const model = await modelOf("olmoe");
  const log = join(scratch, "calls");
  const submissions = () => submissionsIn(log);
  const converse = async (served: Served) => {
    const before = submissions();
    await served.answer([5], { maxTokens: 5 });
    expect(submissions() - before).toBe(5);
    const fields = keyedFields(served.last);
    for (const phase of ["embedding", "attention", "expert_matmul", "lm_head"])
      expect(Number(fields[`decode.${phase}_s`]), phase).toBeGreaterThan(0);
  };
  await onDevice(model, {}, converse, { log });

  const fault = ["vkQueueSubmit", submissions() + 1, DEVICE_LOST] as const;
  let reply = "";
  const save = async (served: Served) => {
    await served.answer([5], { maxTokens: 5 });
    reply = await served.ask("SAVE s 0");
  };
  await expect(onDevice(model, {}, save, { fault })).rejects.toThrow(/the device was lost/);
  expect(reply).toMatch(/^ERROR s GPU 0 .*the device was lost/);
});
