import { join } from "node:path";
import { expect, it } from "vitest";
import { scratchFolder } from "../support/commands.ts";
import { host, logitsOf, makeModel, randomIds, serve } from "../support/engines.ts";

const model = await makeModel(scratchFolder(), join(host.oracles, "llama/plain"));
const prompt = randomIds(model, 9);
const DRAWS = 600;

/** Each token's chance, likeliest first, filtered in the order that transformers uses. */
function chances(logits: readonly number[], temperature: number, topK: number, topP: number): Map<number, number> {
  const ranked = [...logits.entries()].sort((a, b) => b[1] - a[1]).slice(0, topK || undefined);
  const best = Math.max(...logits);
  const weights = ranked.map(([id, logit]) => [id, Math.exp((logit - best) / temperature)] as const);
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  const kept = [];
  let mass = 0;
  for (const entry of weights) {
    kept.push(entry);
    mass += entry[1];
    if (mass >= topP * total) break;
  }
  return new Map(kept.map(([id, weight]) => [id, weight / mass]));
}

it("repeats with a seed, and differs with another or with none", () =>
  serve(model, {}, async (served) => {
    const draw = async (...keys: string[]) =>
      (await served.answer(prompt, { temperature: 5, maxTokens: 24, keys })).ids;
    const first = await draw("seed=7");
    expect(await draw("seed=8")).not.toEqual(first);
    expect(await draw("seed=7")).toEqual(first);
    expect(await draw()).not.toEqual(await draw());
  }));

it("is greedy when only one token can be drawn", () =>
  serve(model, {}, async (served) => {
    const greedy = await served.answer(prompt);
    const logits = logitsOf(greedy);
    expect(greedy.ids[0]).toBe(logits.indexOf(Math.max(...logits)));
    for (const narrow of [{ keys: ["top_k=1"] }, { topP: 1e-300 }, { temperature: 1e-320 }])
      expect(await served.answer(prompt, { temperature: 9, ...narrow })).toEqual(greedy);
  }));

it.for([
  { temperature: 0.4, topK: 0, topP: 1 },
  { temperature: 2, topK: 0, topP: 1 },
  { temperature: 0.7, topK: 4, topP: 1 },
  { temperature: 0.5, topK: 0, topP: 0.5 },
  { temperature: 1, topK: 12, topP: 0.6 },
])("follows the softmax at $temperature with top-k $topK and top-p $topP", ({ temperature, topK, topP }) =>
  serve(model, {}, async (served) => {
    const expected = chances(logitsOf(await served.answer(prompt)), temperature, topK, topP);
    const drawn: number[] = [];
    for (let seed = 0; seed < DRAWS; seed++) {
      const keys = [`seed=${seed}`, `top_k=${topK}`];
      drawn.push(...(await served.answer(prompt, { maxTokens: 1, temperature, topP, keys })).ids);
    }
    expect(drawn.filter((id) => !expected.has(id))).toEqual([]);
    // Kolmogorov and Smirnov's bound at one in a thousand.
    let gap = 0;
    for (const [id, chance] of expected) {
      const share = drawn.filter((each) => each === id).length / DRAWS;
      if (chance * DRAWS > 12) expect(share).toBeGreaterThan(0);
      gap += share - chance;
      expect(Math.abs(gap)).toBeLessThan(1.95 / Math.sqrt(DRAWS));
    }
  }),
);
