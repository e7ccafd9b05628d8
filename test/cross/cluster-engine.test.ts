// Ranks give one machine's bits, and share out the experts, their memory and their reads.
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { holding, tensorsOf } from "../engine/encoded.ts";
import { type Tensor, writeTensors } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import {
  answer,
  answerIn,
  type Flags,
  host,
  makeModel,
  randomIds,
  type Served,
  serve,
  submitFrame,
} from "../support/engines.ts";
import { type RankFlags, serveRanks, startRanks } from "../support/ranks.ts";

const scratch = scratchFolder();
const olmoe = (options = {}) => makeModel(scratch, join(host.oracles, "olmoe/plain"), options);
const each = (count: number, flags: RankFlags = {}) => Array.from({ length: count }, () => flags);
const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const byRank = (fields: Record<string, string>, key: (rank: number) => string, ranks: number) =>
  Array.from({ length: ranks }, (_, rank) => Number(fields[key(rank)]));

function counters({ last }: Served, name: string): number[] {
  const fields = keyedFields(last);
  return byRank(fields, (rank) => `rank.${rank}.${name}`, Number(fields.cluster_ranks));
}

/** Every logit of a prompt in several chunks, the tokens after it, and the logits after those. */
async function bitsOf(model: Checkpoint, served: Served) {
  const prompt = randomIds(model, 45);
  const first = await served.answer(prompt, { maxTokens: 8 });
  const next = await served.answer([...prompt, ...first.ids], { maxTokens: 1 });
  expect(first.ids).toHaveLength(8);
  return [first, next];
}

async function expectSameBits(model: Checkpoint, flags: Flags, ranks: RankFlags[]) {
  const alone = await serve(model, flags, (served) => bitsOf(model, served));
  const all = ranks.map((own) => ({ ...flags, ...own }));
  await serveRanks(model, all, async (served) => {
    expect(await bitsOf(model, served)).toEqual(alone);
    const misses = counters(served, "expert_misses");
    const leases = counters(served, "expert_hits").map((hits, rank) => hits + misses[rank]);
    expect(leases).toHaveLength(ranks.length);
    expect(Math.min(...leases.slice(1))).toBeGreaterThan(0);
  });
}

describe.each(families.filter(({ capabilities }) => capabilities.includes("stream-experts")))("$id", (family) => {
  const cases = casesOf(host.oracles, family.id).filter((folder) => !folder.endsWith("with-media"));
  const draftHead = family.capabilities.includes("draft-head");

  test("gives the same bits on 2 ranks that hold all their experts, in float32", async () => {
    await expectSameBits(await makeModel(scratch, cases[0]), { exact: true }, each(2));
  });

  test("and on 3 that stream theirs as int4, with drafts", async () => {
    const model = await makeModel(scratch, cases.at(-1), { draftHead });
    const flags = { quant: "int4", chunk: 19, draft: 2, mtp: draftHead };
    await expectSameBits(model, flags, [{ cap: 1 }, { cap: 1, threads: 2 }, { cap: 2, readers: "0" }]);
  });
});

test.for(["mxfp4", "fp8", "int8"])("gives the same bits for experts stored as %s", async (format) => {
  const oracleCase = { mxfp4: "deepseek-v4/plain", fp8: "glm/plain" }[format] ?? "olmoe/odd-sizes";
  await expectSameBits(await makeModel(scratch, join(host.oracles, oracleCase), { format }), {}, each(2, { cap: 2 }));
});

test("gives the same bits with trimmed routes, and with more ranks than experts", async () => {
  const model = await olmoe({ set: ["num_experts=3", "num_experts_per_tok=3"] });
  await expectSameBits(model, { topk: 2 }, each(4));
});

test("the other ranks need no shard of derived tensors on their machines", async () => {
  const stored = await makeModel(scratch, join(host.oracles, "deepseek-v41/engram"));
  const derived = join(scratch, "derived.safetensors");
  const isDerived = ({ dtype }: Tensor) => dtype === "I64";
  writeTensors(derived, tensorsOf(stored).filter(isDerived));
  const model = await holding(
    stored,
    tensorsOf(stored).filter((tensor) => !isDerived(tensor)),
  );
  await expect(answer(model, {}, [1])).rejects.toThrow(/multipliers is missing/);
  await expectSameBits(model, { derived }, [{}, { derived: join(scratch, "absent") }]);
});

test("sessions run side by side, and their snapshots pass through mpirun to one machine and back", async () => {
  const model = await olmoe();
  const prompts = [randomIds(model, 150, 1), randomIds(model, 30, 2)];
  const both = async (served: Served) => {
    for (const [slot, prompt] of prompts.entries()) served.engine.send(submitFrame(prompt, { id: `t${slot}`, slot }));
    const frames = [...(await served.until(/^(DONE|ERROR) /)), ...(await served.until(/^(DONE|ERROR) /))];
    return { answers: [answerIn(frames, "t0"), answerIn(frames, "t1")], snapshot: await served.save() };
  };
  const alone = await serve(model, { slots: 2 }, both);
  await serveRanks(model, each(3, { slots: 2, cap: 1 }), async (served) => {
    const { answers, snapshot } = await both(served);
    expect(answers).toEqual(alone.answers);
    expect(snapshot.equals(alone.snapshot)).toBe(true);
    expect(await served.restore(alone.snapshot)).toMatch(/^RESTORED r 15\d$/);
  });
});

test("a rank reads its own experts and no dense matrix, and only activations cross", async () => {
  const [layers, experts, width, inner] = [3, 8, 64, 32];
  // Every token goes to every expert, so the traffic is known.
  const model = await olmoe({ format: "f32", set: [`num_experts_per_tok=${experts}`] });
  await serveRanks(model, each(2), async (served) => {
    await served.answer(randomIds(model, 10), { maxTokens: 5 });
    const fields = keyedFields(served.last);
    expect(counters(served, "bytes_read")[1]).toBe((layers * experts * 3 * width * inner * 4) / 2);
    expect(sum(counters(served, "bytes_read"))).toBe(Number(fields.bytes_read));
    expect(Math.min(...counters(served, "peak_rss_bytes"))).toBeGreaterThan(1e6);
    const trips = Number(fields["decode.forwards"]) * layers;
    expect(Number(fields["decode.cluster_round_trips"])).toBe(trips);
    const picks = experts / 2;
    const [request, reply] = [120 + 8 * picks + 4 * width, 40 + 4 * width * picks];
    expect(Number(fields["decode.cluster_bytes"])).toBe(trips * (request + reply));
    expect(Number(fields["prefill.cluster_round_trips"])).toBe(layers);
    expect(Number(fields["prefill.cluster_bytes"]) + trips * (request + reply)).toBe(Number(fields.cluster_bytes));
  });
});

test("memory adds up: two ranks miss nothing where one machine of their size streams", async () => {
  const model = await olmoe();
  const misses = async (served: Served) => {
    await served.answer(randomIds(model, 40));
    return Number(keyedFields(served.last).expert_misses);
  };
  expect(await serve(model, { cap: 5 }, misses)).toBeGreaterThan(0);
  expect(await serveRanks(model, [{ cap: 3 }, { cap: 5 }], misses)).toBe(0);
});

test("look-ahead reads on the other ranks", async () => {
  const model = await olmoe({ set: ["num_experts=32"] });
  const reads = (pilot: string) =>
    serveRanks(model, each(2, { cap: 2, pilot }), async (served) => {
      await served.answer(randomIds(model, 2), { maxTokens: 60 });
      return counters(served, "pilot_used")[1];
    });
  expect(await reads("0")).toBe(0);
  expect(await reads("2")).toBeGreaterThan(0);
});

describe("with a history", async () => {
  const model = await olmoe({ set: ["num_experts=32"] });
  const usage = join(mkdtempSync(join(scratch, "usage-")), "history");
  const placement = async (ranks: RankFlags[]) => {
    const engine = await startRanks(model, "cluster", ranks);
    const fields = keyedFields(await engine.expect());
    await engine.close();
    return (name: string) => byRank(fields, (rank) => `${name}.${rank}`, ranks.length);
  };
  // A prompt of few tokens, many times over, makes some experts far hotter than the rest.
  const prompt = Array.from({ length: 180 }, (_, at) => 3 + (at % 7));

  test("rank 0 counts the routes to every rank's experts", async () => {
    const routes = async (served: Served) => {
      served.engine.send(submitFrame(prompt));
      return (await served.until(/^DONE /)).findLast(({ fields }) => fields[0] === "EMAP")?.fields;
    };
    expect(await serveRanks(model, each(3, { usage }), routes)).toEqual(await serve(model, {}, routes));
  });

  test("ranks get the experts that they can hold, and equal shares of the rest", async () => {
    const plain = await placement([{ cap: 2 }, { cap: 6 }, { cap: 12 }]);
    expect(plain("experts")).toEqual([2 + 4, 6 + 4, 12 + 4].map((count) => 3 * count));
    expect(plain("slots")).toEqual([2, 6, 12]);
  });

  test("ranks with room get equal heat", async () => {
    const dealt = await placement([{ usage }, {}]);
    expect(sum(dealt("experts"))).toBe(3 * 32);
    expect(dealt("experts")[0]).not.toBe(48);
    for (const heat of dealt("heat")) expect(heat).toBeCloseTo(0.5, 2);
  });

  test("every rank pins its hottest experts", async () => {
    await serveRanks(model, each(2, { usage, "usage-save": "off", pin: "always", cap: 8 }), async (served) => {
      const tiers = served.greeting.find(({ fields }) => fields[0] === "TIERS")?.fields;
      const pins = 2 * 3 * (8 / 4);
      expect(tiers?.slice(1, 4).map(Number)).toEqual([0, pins, 3 * 32 - pins]);
    });
  });
});
