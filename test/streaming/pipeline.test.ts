// However experts reach their slots, the bits are those of a model that is in memory whole.
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { answer, type Flags, host, logitsOf, makeModel, randomIds, serve } from "../support/engines.ts";

const scratch = scratchFolder();
const plain = join(host.oracles, "olmoe/plain");
const MANY = ["num_experts=48", "num_experts_per_tok=4", "num_hidden_layers=4"];

function counted(model, flags: Flags, prompt: number[], submission = {}) {
  return serve(model, flags, async (served) => {
    const reply = await served.answer(prompt, submission);
    const counters = Object.entries(keyedFields(served.last)).map(([name, value]) => [name, Number(value)]);
    return { reply, ...Object.fromEntries(counters) };
  });
}

const WAYS: Flags[] = [
  { cap: 1, readers: "0" },
  { cap: 2, readers: 1, buffered: true, pilot: "0" },
  { cap: 3, readers: 5, pilot: 64, threads: 2, chunk: 5 },
];

describe.each(families.filter(({ capabilities }) => capabilities.includes("stream-experts")))("$id", ({ id }) => {
  it("gives the same bits with any readers and look-ahead", async () => {
    const model = await makeModel(scratch, casesOf(host.oracles, id)[0]);
    const prompt = randomIds(model, 21);
    const whole = await answer(model, {}, prompt);
    for (const way of WAYS) expect(await answer(model, way, prompt), JSON.stringify(way)).toEqual(whole);
  });
});

it.for(["f32", "int4", "mxfp4"])(
  "streams %s matrices of several pieces, up to the file's last byte",
  async (format) => {
    const set = [
      "hidden_size=512",
      `intermediate_size=${format === "f32" ? 800 : 6000}`,
      "num_hidden_layers=1",
      "num_experts=3",
    ];
    const model = await makeModel(scratch, plain, { set, format });
    const prompt = randomIds(model, 9);
    expect(await answer(model, { cap: 1 }, prompt)).toEqual(await answer(model, {}, prompt));
  },
);

it.for([1, 5])("reads no expert twice for 512 tokens, with %i slots", async (cap) => {
  const model = await makeModel(scratch, plain, { set: MANY });
  const plan = planModel(model, {}, false);
  await serve(model, { cap, ctx: 512 }, async (served) => {
    let before = 0;
    for (const seed of [0, 1, 2]) {
      await served.answer(randomIds(model, 512, seed), { maxTokens: 0 });
      const read = Number(keyedFields(served.last).bytes_read) - before;
      expect(read).toBeGreaterThan(plan.expert_bytes / 2);
      expect(read).toBeLessThanOrEqual(plan.expert_bytes + (before ? 0 : plan.dense_bytes));
      before += read;
    }
  });
});

describe("look-ahead", () => {
  const wander = { maxTokens: 150, temperature: 100, keys: ["seed=1"] };

  it("foresees most experts where the residual stream changes slowly", async () => {
    const model = await makeModel(scratch, plain, { set: MANY });
    const on = await counted(model, { cap: 6 }, [1], wander);
    expect(on.pilot_foreseen / on.pilot_predicted).toBeGreaterThan(0.6);
    expect(on.pilot_used).toBeGreaterThan(on.expert_misses / 3);
    expect(await counted(model, { cap: 6, pilot: "0" }, [1], wander)).toMatchObject({
      pilot_predicted: 0,
      reply: on.reply,
    });
  });

  it("stops reading the ranks that are mostly wrong", async () => {
    const model = await makeModel(scratch, plain, { set: MANY });
    const { pilot_predicted, pilot_used, pilot_prefetched } = await counted(model, { cap: 30, pilot: 24 }, [1], wander);
    const absent = pilot_predicted * (1 - 30 / 48);
    expect(absent).toBeGreaterThan(1000);
    expect(pilot_prefetched - pilot_used).toBeLessThan(absent / 5);
  });
});

describe("trimming", () => {
  it.for([false, true])("to one expert equals a model that routes to one; renormalised: %s", async (renormalise) => {
    const set = (topK) => [`norm_topk_prob=${renormalise}`, `num_experts_per_tok=${topK}`];
    const [three, one] = [
      await makeModel(scratch, plain, { set: set(3) }),
      await makeModel(scratch, plain, { set: set(1) }),
    ];
    const prompt = randomIds(one, 20);
    const expected = await answer(one, { exact: true }, prompt);
    expect(await answer(three, { exact: true }, prompt)).not.toEqual(expected);
    for (const flags of [{ topk: 1 }, { topp: 0.01, cap: 2 }]) {
      const { reply, picks, trimmed } = await counted(three, { exact: true, ...flags }, prompt);
      expect(trimmed / picks).toBeCloseTo(2 / 3);
      logitsOf(reply).forEach((logit, id) => {
        expect(logit).toBeCloseTo(logitsOf(expected)[id], 4);
      });
    }
  });

  it("changes no bit when it keeps all, and drops at most what --topp allows", async () => {
    const model = await makeModel(scratch, plain, { set: MANY });
    const prompt = randomIds(model, 30);
    const reply = await answer(model, {}, prompt);
    for (const flags of [{ topp: "0" }, { topp: 1 }, { topk: 4 }])
      expect(await counted(model, flags, prompt)).toMatchObject({ reply, trimmed: 0 });
    const { trimmed, trimmed_weight } = await counted(model, { topp: 0.7 }, prompt);
    expect(trimmed).toBeGreaterThan(0);
    expect(trimmed_weight).toBeLessThanOrEqual(0.3);
  });
});

it("takes Colibrì's variables, and refuses those that contradict each other", async () => {
  const model = await makeModel(scratch, plain, { set: MANY });
  const run = (env) =>
    coli(["run", "--model", model.folder, "--ids", "1,2,3", "--ngen", 8, "--cap", 2, "--json"], { env });
  const [piped, plainly, trimmed] = await Promise.all(
    [{ PILOT: "1", PIPE_WORKERS: "2" }, { PIPE: "0" }, { TOPP: "0.5" }].map((env) => json(run(env))),
  );
  expect(piped.ids).toEqual(plainly.ids);
  expect([piped, plainly].map(({ stats }) => stats.pilot_predicted > 0)).toEqual([true, false]);
  expect(trimmed.stats.trimmed).toBeGreaterThan(0);
  expect(await refusal(run({ PIPE: "0", PILOT: "1" }))).toContain("PIPE=0");
  expect(await refusal(run({ TOPP: "70" }))).toContain("TOPP");
});
