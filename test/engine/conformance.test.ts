// What every family's engine owes, on each of its oracle cases of text alone.
import { basename } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { LAYOUT } from "../../launcher/limits.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { casesOf, readCase, TOLERANCE } from "../../launcher/verify/cases.ts";
import { scratchFolder } from "../support/commands.ts";
import {
  answer,
  answerIn,
  host,
  isasOf,
  logitsOf,
  makeModel,
  randomIds,
  serve,
  submitFrame,
} from "../support/engines.ts";

const scratch = scratchFolder();
const cases = families.flatMap((family) =>
  casesOf(host.oracles, family.id)
    .filter((folder) => !readCase(folder).expected.media)
    .map((folder, index) => ({ family, folder, index, name: basename(folder) })),
);

const PRECISIONS = [undefined, "int8", "int4"].flatMap((quant) => [true, false].map((exact) => ({ quant, exact })));
const SCHEDULES = [
  { threads: 2, chunk: 7, cap: 2 },
  { threads: 3, chunk: 64, cap: 1 },
  { threads: 1, chunk: 1 },
];

describe.each(cases)("$family.id $name", ({ family, folder, index }) => {
  const { expected } = readCase(folder);
  const can = new Set(family.capabilities);
  let model: Checkpoint;
  let isas: string[];
  beforeAll(async () => {
    model = await makeModel(scratch, folder, { seed: expected.synth?.seed ?? 0 });
    isas = await isasOf(family);
  });

  it("matches the oracle on every instruction set", async () => {
    const { prompt_ids: prompt, greedy_ids: greedy, last_logits: logits } = expected;
    for (const isa of isas) {
      const flags = { isa, exact: true, ctx: prompt.length + greedy.length };
      const got = await serve(model, flags, (served) => served.answer(prompt, { maxTokens: greedy.length }));
      expect(got.ids, isa).toEqual(greedy);
      const errors = logitsOf(got).map((logit, id) => Math.abs(logit - (logits[id] as number)));
      expect(errors).toHaveLength(logits.length);
      expect(Math.max(...errors), isa).toBeLessThanOrEqual(TOLERANCE);
    }
  });

  // The instruction sets take turns, so that the cases together cover each of them in each precision.
  it.for(PRECISIONS.filter(({ quant }) => !quant || can.has("quantize")))(
    "gives the same bits whatever the threads, chunk and cap: quant $quant, exact $exact",
    async (precision) => {
      const turn = cases.findIndex((each) => each.folder === folder) + PRECISIONS.indexOf(precision);
      const flags = { ...precision, isa: isas[turn % isas.length] as string };
      const prompt = randomIds(model, 140); // past a strip of tokens and a segment of attention
      const whole = await answer(model, flags, prompt);
      expect(whole.ids).toHaveLength(6);
      for (const schedule of SCHEDULES) {
        const varied = { ...flags, ...schedule };
        expect(await answer(model, varied, prompt), JSON.stringify(varied)).toEqual(whole);
      }
    },
  );

  it.for([
    { ctx: 33, exact: true },
    { ctx: 150, exact: false },
  ])("holds the state that was planned for a context of $ctx", async (settings) => {
    const held = await serve(model, settings, async ({ caps }) => Number(caps.state_bytes));
    expect(held).toBeGreaterThan(0);
    expect(planModel(model, settings, false).state_bytes).toBe(held);
  });

  const flags = { exact: index % 2 === 1 };

  it("reuses a prefix without changing a bit", async () => {
    const opening = randomIds(model, 37);
    await serve(model, flags, async (served) => {
      const longer = [...opening, ...(await served.answer(opening)).ids, ...randomIds(model, 9, 1)];
      expect(await served.answer(longer)).toEqual(await answer(model, flags, longer));
      expect(served.reused).toBe(37 + 5);

      const forked = [...opening.slice(0, 21), ...opening.slice(21).map((id) => (id + 1) % model.sizes.vocabulary)];
      expect(await served.answer(forked)).toEqual(await answer(model, flags, forked));
      expect(served.reused).toBeLessThanOrEqual(21);
      if (can.has("truncate")) expect(served.reused).toBe(21);
    });
  });

  it("undoes a few tokens, long after every window has wrapped, unless its state is recurrent", async () => {
    const undoes = model.inventory.states.every(({ extent }) => extent !== "sequence");
    const first = randomIds(model, 170);
    const fork = (at: number) => [
      ...first.slice(0, at),
      ...first.slice(at).map((id) => (id + 1) % model.sizes.vocabulary),
    ];
    await serve(model, flags, async (served) => {
      await served.answer(first, { maxTokens: 0 });
      const near = fork(170 - LAYOUT.undoTokens);
      expect(await served.answer(near)).toEqual(await answer(model, flags, near));
      expect(served.reused).toBe(undoes ? 170 - LAYOUT.undoTokens : 0);
      expect(await served.answer(fork(100))).toEqual(await answer(model, flags, fork(100)));
    });
  });

  it.runIf(can.has("snapshot"))("continues from a snapshot in a new process, and refuses a bad one", async () => {
    const prompt = randomIds(model, 45);
    const [snapshot, continued] = await serve(model, flags, async (served) => {
      await served.answer(prompt.slice(0, 37), { maxTokens: 0 });
      return [await served.save(), await served.answer(prompt)] as const;
    });
    await serve(model, { ...flags, ctx: 77, chunk: 5 }, async (served) => {
      expect(await served.restore(snapshot)).toBe("RESTORED r 37");
      const flipped = snapshot.map((byte, at) => (at === snapshot.length >> 1 ? byte ^ 1 : byte));
      for (const damaged of [flipped, snapshot.subarray(0, -1), snapshot.subarray(0, 0)])
        expect(await served.restore(damaged)).toMatch(/^ERROR r BAD_SNAPSHOT .*damaged/);
      expect(await served.answer(prompt)).toEqual(continued);
      expect(served.reused).toBe(37);
    });
    const restore = (into: Checkpoint, other = {}) =>
      serve(into, { ...flags, ...other }, (served) => served.restore(snapshot));
    expect(await restore(await makeModel(scratch, folder, { seed: 99 }))).toMatch(/BAD_SNAPSHOT .*another model/);
    expect(await restore(model, { exact: !flags.exact })).toMatch(/BAD_SNAPSHOT .*--exact/);
    expect(await restore(model, { ctx: 36 })).toMatch(/BAD_SNAPSHOT .*--ctx/);
  });

  it("gives each of several batched turns what it gets alone", async () => {
    const prompts = [41, 3, 18].map((length, seed) => randomIds(model, length, seed));
    const frames = await serve(model, { ...flags, slots: 3, chunk: 16, threads: 2, cap: 2 }, async (served) => {
      served.engine.send(prompts.map((prompt, slot) => submitFrame(prompt, { id: `t${slot}`, slot })).join("\n"));
      const received = [];
      for (const _ of prompts) received.push(...(await served.until(/^(DONE|ERROR) /)));
      return received;
    });
    for (const [slot, prompt] of prompts.entries())
      expect(answerIn(frames, `t${slot}`)).toEqual(await answer(model, flags, prompt));
  });
});
