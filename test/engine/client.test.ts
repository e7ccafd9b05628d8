// Turns through the launcher's client, checked against arithmetic on the engine's own logits.
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { type Request, startEngine } from "../../launcher/engine/client.ts";
import type { Logprobs, TokenConstraint } from "../../launcher/engine/turn.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { scratchFolder } from "../support/commands.ts";
import { host, makeModel, randomIds } from "../support/engines.ts";

// Several blocks of the sampler's passes, and a last one that ends within a byte of a mask.
const VOCABULARY = 2501;
const model = await makeModel(scratchFolder(), join(host.oracles, "olmoe/plain"), {
  set: [`vocab_size=${VOCABULARY}`],
});
const settings = { ctx: 128, threads: 1, chunk: 40 };
const start = (chunk = settings.chunk) =>
  startEngine(host, model, { ...planModel(model, settings, false), chunk, slots: 4 }, settings);
const client = await start();
afterAll(() => client.close());

const prompt = randomIds(model, 9);
const run = (request: Partial<Request>, slot = 0) => client.start(slot, { prompt, maxTokens: 12, ...request }).done;

/** Row p has the logits after token p. */
async function logitsAlong(ids: readonly number[]): Promise<number[][]> {
  const rows: number[][] = [];
  await run({ prompt: ids, maxTokens: 0, onLogits: (logits) => rows.push([...logits]) }, 3);
  return rows;
}

const ranked = (scores: readonly number[]) => [...scores.keys()].sort((a, b) => scores[b] - scores[a] || a - b);

function expectLogprobs(found: Logprobs, logits: readonly number[], id: number, top: number): void {
  const logTotal = Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0));
  expect(found.top.map((each) => each.id)).toEqual(ranked(logits).slice(0, top));
  for (const each of [{ id, logprob: found.logprob }, ...found.top])
    expect(each.logprob).toBeCloseTo(logits[each.id] - logTotal, 5);
}

function maskOf(allows: (id: number) => boolean, bits = VOCABULARY): Int32Array {
  const mask = new Int32Array(Math.ceil(bits / 32));
  for (let id = 0; id < bits; id++) if (allows(id)) mask[id >> 5] |= 1 << (id % 32);
  return mask;
}

const always = (mask: TokenConstraint["mask"]): TokenConstraint => ({ mask, accept() {} });

describe("penalties", () => {
  it.for([
    { presencePenalty: -2 },
    { frequencyPenalty: 0.4, presencePenalty: -2 },
    { repetitionPenalty: 0.3 },
    { repetitionPenalty: 0.2, frequencyPenalty: 2 },
  ])("%o change the scores as OpenAI and transformers define", async (penalties) => {
    const { presencePenalty = 0, frequencyPenalty = 0, repetitionPenalty = 1 } = penalties;
    const { ids } = await run({ ...penalties, maxTokens: 24 });
    const rows = (await logitsAlong([...prompt, ...ids])).slice(prompt.length - 1);
    const expected = ids.map((_, step) => {
      const scores = rows[step].map((logit, id) => {
        const times = ids.slice(0, step).filter((each) => each === id).length;
        const factor = times > 0 || prompt.includes(id) ? repetitionPenalty : 1;
        return (
          (logit < 0 ? logit * factor : logit / factor) - times * frequencyPenalty - Math.sign(times) * presencePenalty
        );
      });
      return ranked(scores)[0];
    });
    expect(ids).toEqual(expected);
    expect(ids).not.toEqual((await run({ maxTokens: 24 })).ids);
  });
});

describe("logprobs", () => {
  it.for([0, 1, 32])("of new tokens, with the top %i, are the model's own", async (top) => {
    const found: Logprobs[] = [];
    const sampling = {
      temperature: 2,
      seed: 1,
      repetitionPenalty: 1.5,
      constraint: always(() => maskOf((id) => id % 2 === 1)),
    };
    const { ids } = await run({ ...sampling, logprobs: top, onToken: (_, each) => found.push(each) });
    const rows = (await logitsAlong([...prompt, ...ids])).slice(prompt.length - 1);
    expect(found).toHaveLength(12);
    for (const [step, each] of found.entries()) expectLogprobs(each, rows[step], ids[step], top);
    expect((await run(sampling)).ids).toEqual(ids);
  });

  it("of a prompt reuse the session up to the token before, and share passes", async () => {
    const long = randomIds(model, 90, 5);
    const rows = await logitsAlong(long);
    const froms = [1, 45, 89, 90];
    const echoAll = () =>
      Promise.all(froms.map((echoFrom, slot) => run({ prompt: long, maxTokens: 1, echoFrom, logprobs: 2 }, slot)));
    const [cold, warm] = [await echoAll(), await echoAll()];
    for (const [slot, from] of froms.entries()) {
      expect([cold[slot].echo.length, warm[slot].reused]).toEqual([90 - from, from - 1]);
      expect([warm[slot].echo, warm[slot].ids]).toEqual([cold[slot].echo, ranked(rows[89]).slice(0, 1)]);
      for (const [at, each] of cold[slot].echo.entries()) expectLogprobs(each, rows[from + at - 1], long[from + at], 2);
    }
  });
});

describe("a constraint", () => {
  it("gets the likeliest token that each mask allows, and stops at a stop token", async () => {
    const accepted: number[] = [];
    const allows = (step: number) => (id: number) =>
      step === 6 ? id === VOCABULARY - 1 : id % 7 === step && id < VOCABULARY - 1;
    const constraint = { mask: () => maskOf(allows(accepted.length)), accept: (id: number) => accepted.push(id) };
    const { ids, limited } = await run({ constraint, stops: [VOCABULARY - 1] });
    const rows = (await logitsAlong([...prompt, ...ids])).slice(prompt.length - 1);
    expect([ids.length, limited, accepted]).toEqual([6, false, ids]);
    expect(ids).toEqual(ids.map((_, step) => ranked(rows[step]).find(allows(step))));
  });

  it.for([{}, { topK: 20 }, { topK: 2000 }, { topP: 0.99 }])(
    "holds under %o, with a mask of any length",
    async (filter) => {
      for (const bits of [700, 4000]) {
        const constraint = always(async () => maskOf((id) => id === 3 || id === 690 || id >= VOCABULARY, bits));
        const { ids } = await run({ ...filter, temperature: 50, seed: 2, maxTokens: 30, constraint });
        expect(new Set(ids)).toEqual(new Set([3, 690]));
      }
    },
  );

  it("fails its turn alone if it allows nothing, or throws", async () => {
    const none = always(() => maskOf((id) => id >= VOCABULARY, 4000));
    await expect(run({ constraint: none })).rejects.toMatchObject({ code: "BAD_REQUEST", message: /allows no token/ });
    await expect(run({ constraint: always(() => Promise.reject(new Error("late"))) })).rejects.toThrow("late");
    await expect(run({ constraint: { mask: () => undefined, accept: () => JSON.parse("{") } })).rejects.toThrow(
      SyntaxError,
    );
    expect((await run({})).ids).toHaveLength(12);
  });

  it("that never answers holds up no other turn", async () => {
    const stuck = client.start(1, { prompt, maxTokens: 5, constraint: always(() => new Promise(() => {})) });
    expect((await run({ maxTokens: 50 })).ids).toHaveLength(50);
    await expect(run({}, 1)).rejects.toMatchObject({ code: "SLOT_BUSY" });
    stuck.stop();
    expect(await stuck.done).toMatchObject({ ids: [], limited: false });
  });
});

describe("turns at once", () => {
  const requests: Partial<Request>[] = [
    { temperature: 1, seed: -5 },
    { temperature: 1, seed: 1e21, topP: 0.9, prompt: randomIds(model, 70, 1), frequencyPenalty: 1 },
    { temperature: 2, seed: 3, topK: 40, constraint: always(async () => undefined) },
    { temperature: 1, seed: 4, constraint: always(() => maskOf((id) => id > 1000)) },
  ];

  it.for([40, 2])("get the tokens that each gets alone, in passes of %i", async (chunk) => {
    const alone = [];
    for (const request of requests) alone.push((await run(request)).ids);
    const other = await start(chunk);
    const turns = requests.map((request, slot) => other.start(slot, { prompt, maxTokens: 12, ...request }).done);
    expect((await Promise.all(turns)).map(({ ids }) => ids)).toEqual(alone);
    await other.close();
  });

  it("end one by one when cancelled, and all when the engine dies", async () => {
    const doomed = await start();
    const waiting = { prompt, maxTokens: 5, constraint: always(() => new Promise(() => {})) };
    const turns = [0, 1, 2].map((slot) => doomed.start(slot, waiting));
    turns[0].cancel();
    await expect(turns[0].done).rejects.toMatchObject({ code: "CANCELLED" });
    process.kill(doomed.pid as number, "SIGKILL");
    const gone = { code: "ENGINE_ENDED", message: expect.stringContaining(doomed.executable) };
    for (const asked of [turns[1].done, turns[2].done]) await expect(asked).rejects.toMatchObject(gone);
    await expect(doomed.save(0)).rejects.toMatchObject(gone);
    expect(await doomed.ended).toContain("SIGKILL");
    await doomed.close();
  });
});

it("moves a session between slots, and says how far back it goes", async () => {
  const { ids } = await run({});
  const held = prompt.length + ids.length - 1;
  expect([await client.reachable(0, Infinity), await client.reachable(0, 4)]).toEqual([held, 4]);
  expect(await client.restore(2, await client.save(0))).toBe(held);
  expect((await run({ prompt: [...prompt, ...ids] }, 2)).reused).toBe(held);
  await expect(client.restore(2, Buffer.from("no"))).rejects.toMatchObject({ code: "BAD_SNAPSHOT" });
  expect(client.fingerprint).toBe(
    Buffer.from(await client.save(0))
      .readBigUInt64LE(8)
      .toString(16)
      .padStart(16, "0"),
  );
});
