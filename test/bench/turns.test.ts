import { expect, test } from "vitest";
import { OurContender } from "../../bench/ours.ts";
import { type Contender, contextOf, fasterSetting, playPhase } from "../../bench/turns.ts";
import type { Reply, Request } from "../../launcher/engine/client.ts";

test("engines swap places each turn, and the limit is measured around each round", async () => {
  const events: string[] = [];
  const contender = (name: string, rate: number): Contender => ({
    rewind: async (depth) => void events.push(`${name}@${depth}`),
    prefill: async () => 0,
    decode: async (tokens) => events.push(`${name}${tokens}`) && rate,
  });
  const limits = [10, 20, 40];
  const limit = async () => events.push("limit") && Number(limits.shift());
  const contenders = { a: contender("a", 2), b: contender("b", 1) };
  const samples = await playPhase(contenders, "decode", { depth: 5, tokens: 20 }, 2, limit);
  expect(events.join(" ")).toBe(`limit${" a@5 b@5 a16 b16 b4 a4 limit".repeat(2)}`);
  expect(samples).toEqual([15, 15, 30, 30].map((mean) => ({ a: 2, b: 1, limit: mean })));
});

test("a trial isn't decided by one slow turn", async () => {
  const trial = (on: number[], off: number[]) => fasterSetting(async (flag) => Number((flag ? on : off).shift()));
  expect([await trial([1, 10], [9, 9]), await trial([9, 9], [10, 1])]).toEqual([true, false]);
});

test("our decode turns continue each other within the planned context, and roll back to the prefix", async () => {
  const requests: Request[] = [];
  const generate = async (request: Request) => {
    requests.push(request);
    return { ids: Array(request.maxTokens).fill(7), stats: { decode_tps: 1 } } as Reply;
  };
  const phase = { depth: 100, tokens: 32 };
  const ours = new OurContender({ generate, latest: undefined }, 1000, phase.depth);
  await playPhase({ ours }, "decode", phase, 2, async () => 1);
  expect(requests.slice(0, 4).map(({ prompt, maxTokens }) => [prompt.length, maxTokens])).toEqual([
    [100, 0],
    [101, 17],
    [118, 17],
    [100, 0],
  ]);
  expect(requests[3]?.prompt).toEqual(requests[2]?.prompt.slice(0, 100));
  expect(contextOf(phase)).toBeGreaterThanOrEqual(118 + 17);
});
