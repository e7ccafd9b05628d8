import { beforeAll, describe, expect, it } from "vitest";
import { Snapshots } from "../../gateway/scheduler/snapshots.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { scratchFolder } from "../support/commands.ts";
import { randomIds } from "../support/engines.ts";
import { alone, answerOf, logging, modelOf, serving } from "../support/services.ts";

const scratch = scratchFolder();

it.each(families)("$id reads only what is new of a second turn, and a scored prefix once", async ({ id }) => {
  const model = await modelOf(scratch, id);
  const ids = (count: number, seed: number) => randomIds(model, count, seed);
  // The reply's opening is dropped from the next prompt, far further back than a window can undo.
  const first = { prompt: [...ids(60, 1), 1, 1, 1], maxTokens: 30, stableLength: 60 };
  const second = { prompt: [...ids(60, 1), 2, ...ids(9, 2)], maxTokens: 4, stableLength: 68 };
  const options = [2, 25, 1].map((length, at) => ({
    prompt: [...ids(50, 3), at, ...ids(length, 4)],
    maxTokens: 0,
    logprobs: 0,
    echoFrom: 50,
    stableLength: 50,
  }));
  const [one, two, ...scores] = await alone(model, [first, second, ...options]);

  await serving(model, {}, async (service) => {
    expect(await answerOf(service, first)).toMatchObject({ ids: one?.ids, reused: 0, reason: "length" });
    const reply = await answerOf(service, second);
    expect(reply).toMatchObject({ ids: two?.ids, reused: 60 });
    const third = { prompt: [...second.prompt, ...reply.ids, 5, 6], maxTokens: 1 };
    expect((await answerOf(service, third)).reused).toBe(73);

    const scored = await Promise.all(options.map((job) => answerOf(service, job)));
    expect(scored.map(({ echo }) => echo)).toEqual(scores.map(({ echo }) => echo));
    // A window's snapshot is taken only for the long option, by reading the token ahead of it again.
    expect(scored.map(({ reused }) => reused)).toEqual([0, expect.toBeOneOf([48, 49]), 49]);
  });
});

describe("the choice of a session", () => {
  let model: Checkpoint;
  beforeAll(async () => {
    model = await modelOf(scratch, "olmoe");
  });
  const job = (...parts: number[][]) => ({ prompt: parts.flat(), maxTokens: 0 });

  it("spares a long conversation that shares a few tokens, and gives up the stale one when all are taken", () =>
    serving(model, { kvSlots: 2 }, async (service) => {
      const long = randomIds(model, 150, 1);
      await answerOf(service, job(long));
      for (const seed of [2, 3, 4]) await answerOf(service, job(long.slice(0, 4), randomIds(model, 8, seed)));
      expect((await answerOf(service, job(long, [1]))).reused).toBe(150);
    }));

  it("copies a shared system prompt, and keeps both conversations", async () => {
    const [system, a, b] = [randomIds(model, 100, 1), [1, ...randomIds(model, 19, 2)], [2, 3, 4]];
    const second = { ...job(system, b), maxTokens: 5 };
    const [expected] = await alone(model, [second]);
    await serving(model, {}, async (service) => {
      await answerOf(service, job(system, a));
      expect(await answerOf(service, second)).toMatchObject({ reused: 100, ids: expected?.ids });
      expect((await answerOf(service, job(system, a, [1]))).reused).toBe(120);
      expect((await answerOf(service, job(system, b, [1]))).reused).toBeGreaterThanOrEqual(103);
    });
  });
});

describe("the snapshots' budget", () => {
  it("says once when it is too small, and the answers stay right", async () => {
    const model = await modelOf(scratch, "qwen36");
    const job = { prompt: randomIds(model, 30), maxTokens: 4, stableLength: 25 };
    const { result, said } = await logging(() =>
      serving(model, { snapshotGb: 0 }, async (service) => [
        await answerOf(service, job),
        await answerOf(service, job),
      ]),
    );
    expect(result[1]).toMatchObject({ ids: result[0]?.ids, reused: 0 });
    expect(said.match(/--snapshot-gb/g)).toHaveLength(1);
  });

  it("drops a conversation's earlier turns first, then the least recently used", async () => {
    const snapshots = new Snapshots([], false, 3500);
    const add = (...tokens: number[]) =>
      snapshots.withRoom(1100, async () => {
        snapshots.hold({ tokens: Int32Array.from(tokens), bytes: new Uint8Array(1000) });
        expect(snapshots.heldBytes).toBeLessThanOrEqual(snapshots.budget);
      });
    const held = (...tokens: number[]) => snapshots.find(tokens, tokens.length)?.tokens.length === tokens.length;
    await Promise.all([add(9), add(1), add(1, 2), add(1, 2, 3)]);
    expect([held(9), held(1), held(1, 2), held(1, 2, 3)]).toEqual([true, false, true, true]);
    await Promise.all([add(7), add(8)]);
    expect([held(9), held(1, 2), held(1, 2, 3), held(7), held(8)]).toEqual([false, false, true, true, true]);
  });
});
