import { getEventListeners } from "node:events";
import { renameSync } from "node:fs";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { Backlog, TokenQueue } from "../../gateway/scheduler/token-queue.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { scratchFolder } from "../support/commands.ts";
import { randomIds } from "../support/engines.ts";
import { alone, answerOf, heldJob, logging, modelOf, serving } from "../support/services.ts";

const scratch = scratchFolder();
let model: Checkpoint;
beforeAll(async () => {
  model = await modelOf(scratch, "olmoe");
});

const short = (seed: number) => ({ prompt: randomIds(model, 5, seed), maxTokens: 3 });
const fault = (name: string) => ({ fault: name });

describe("admission", () => {
  it("gives each of many streams the tokens that it would get alone", async () => {
    const samplings = Array.from({ length: 9 }, (_, seed) => ({ temperature: seed % 2, seed }));
    const jobs = samplings.map((sampling, at) => ({
      prompt: randomIds(model, 3 + 9 * at, at),
      maxTokens: 20 - at,
      sampling,
    }));
    const expected = await alone(
      model,
      jobs.map((job) => ({ ...job, ...job.sampling })),
    );
    await serving(model, {}, async (service) => {
      const heard = { tokens: 0, emitted: 0, steps: 0 };
      service.onToken(() => heard.tokens++);
      service.onStep(() => heard.steps++);
      service.onTurn((_outcome, _job, emitted) => {
        heard.emitted += emitted;
      });
      const answers = Promise.all(jobs.map((job) => answerOf(service, job)));
      expect(service.status().scheduler).toMatchObject({ capacity: 4, active: 4, queued: 5 });
      expect((await answers).map(({ ids }) => ids)).toEqual(expected.map(({ ids }) => ids));
      expect(service.status().scheduler).toMatchObject({ active: 0, queued: 0, admitted: 9, completed: 9 });
      expect(heard).toMatchObject({ tokens: 144, emitted: 144 });
      expect(heard.steps).toBeGreaterThanOrEqual(19);
    });
  });

  it("admits in order, refuses past the bound, and frees an aborted job's place at once", () =>
    serving(model, { kvSlots: 1, maxQueue: 3 }, async (service) => {
      const [running, waiting, kept] = [new AbortController(), new AbortController(), new AbortController()];
      const first = answerOf(service, heldJob([1, 2], { signal: running.signal }).job);
      const order: number[] = [];
      const queue = (seed: number, signal = kept.signal) =>
        answerOf(service, { ...short(seed), signal }).then(() => order.push(seed));
      const queued = [queue(1), queue(2, waiting.signal), queue(3)];
      await expect(service.submit(short(4))).rejects.toMatchObject(fault("queue_full"));

      waiting.abort(new Error("left the queue"));
      queued.push(queue(5));
      running.abort(new Error("left the session"));
      expect(service.status().scheduler).toMatchObject({ active: 1, queued: 2, cancelled: 2, rejected: 1 });
      const [ended, , left] = await Promise.allSettled([first, ...queued]);
      expect([ended, left]).toMatchObject([{ reason: running.signal.reason }, { reason: waiting.signal.reason }]);
      expect(order).toEqual([1, 3, 5]);
      expect(getEventListeners(kept.signal, "abort")).toEqual([]);
    }));

  it("times out in the queue, lets others pass a job that waits for one slot, and fails all at close", () =>
    serving(model, { kvSlots: 2, queueTimeout: 0.02 }, async (service) => {
      const held = await service.submit(heldJob([1, 2], { slot: 1 }).job);
      const pinned = expect(service.submit({ ...short(0), slot: 1 })).rejects.toMatchObject(fault("queue_timeout"));
      expect((await answerOf(service, short(1))).ids).toHaveLength(3);
      await pinned;
      const ends = [held[Symbol.asyncIterator]().next(), service.submit({ ...short(0), slot: 1 })];
      void service.close();
      for (const end of await Promise.allSettled([...ends, service.submit(short(2))]))
        expect(end).toMatchObject({ reason: fault("scheduler_closed") });
      expect(service.status()).toMatchObject({ state: "closed", scheduler: { active: 0, timed_out: 1, failed: 2 } });
    }));

  it("refuses bad jobs, survives a failing constraint, and stops when the loop is left", () =>
    serving(model, { kvSlots: 1 }, async (service) => {
      const bad = [{ prompt: [] }, { prompt: [-1] }, { slot: 1 }, { echoFrom: 0 }, { maxTokens: 1.5 }];
      for (const change of [...bad, { sampling: { temperature: -1 } }])
        await expect(service.submit({ ...short(0), ...change })).rejects.toMatchObject(fault("bad_request"));
      const full = { prompt: randomIds(model, 256), maxTokens: 1 };
      await expect(service.submit(full)).rejects.toMatchObject(fault("context_length_exceeded"));
      const filled = await answerOf(service, { prompt: randomIds(model, 250), maxTokens: Number.MAX_SAFE_INTEGER });
      expect([filled.ids.length, filled.reason]).toEqual([6, "length"]);

      const constraint = { mask: () => Promise.reject(new Error("no mask")), accept() {} };
      await expect(answerOf(service, { ...short(0), constraint })).rejects.toThrow("no mask");

      let masks = 0;
      const once = { mask: () => (masks++ ? new Promise<undefined>(() => {}) : undefined), accept() {} };
      const generation = await service.submit({ ...short(0), constraint: once });
      for await (const _ of generation) break;
      expect(await generation.outcome()).toMatchObject({ reason: "stop" });
      expect((await answerOf(service, short(0))).reused).toBe(4);
      expect(service.status()).toMatchObject({ restarts: 0, scheduler: { active: 0 } });
    }));
});

describe("a slow reader", () => {
  it("holds no session", () =>
    serving(model, { kvSlots: 1 }, async (service) => {
      const unread = await service.submit(short(0));
      const { ids } = await answerOf(service, short(0));
      const late = [];
      for await (const { id } of unread) late.push(id);
      expect(late).toEqual(ids);
    }));

  it("is given up when the unread tokens pass their bound, and the others are not", async () => {
    const backlog = new Backlog(64 * 100);
    const givenUp: string[] = [];
    const queue = (name: string) => new TokenQueue(backlog, 0, () => givenUp.push(name));
    const [slow, quick] = [queue("slow"), queue("quick")];
    const reader = quick.read(undefined);
    for (let id = 0; id < 300; id++) {
      slow.push({ id });
      quick.push({ id });
      expect((await reader.next()).value).toEqual({ id });
    }
    expect(givenUp).toEqual(["slow"]);
    await expect(slow.read(undefined).next()).rejects.toThrow("too far behind");
  });
});

it("fails the running jobs of an engine that dies, and restarts it, with back-off, for those that wait", async () => {
  const [expected] = await alone(model, [short(1)]);
  const { said } = await logging(() =>
    serving(model, { kvSlots: 1 }, async (service) => {
      const running = await service.submit(heldJob([1, 2]).job);
      const waiting = answerOf(service, short(1));
      const { pid } = service.status().engine;
      renameSync(model.folder, `${model.folder}-away`);
      process.kill(pid as number, "SIGKILL");
      await expect(running[Symbol.asyncIterator]().next()).rejects.toMatchObject(fault("engine_error"));
      expect(service.status()).toMatchObject({ state: "restarting", scheduler: { active: 0, queued: 1, failed: 1 } });
      const hasFailedOnce = () => expect(process.stderr.write).toHaveBeenCalledWith(expect.stringContaining("0.5 s"));
      await vi.waitFor(hasFailedOnce, 60_000);
      renameSync(`${model.folder}-away`, model.folder);
      expect((await waiting).ids).toEqual(expected?.ids);
      expect(service.status()).toMatchObject({ state: "ready", restarts: 1 });
      expect(service.status().engine.pid).not.toBe(pid);
    }),
  );
  expect(said).toMatch(/SIGKILL.* Starting it again in 0.25 s/);
});
