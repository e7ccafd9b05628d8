// Drafts change how many passes a reply takes, and nothing else. How many are made depends on the clock, but for an
// engine's first, on which the counts here rest.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { startEngine } from "../../launcher/engine/client.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { answerIn, host, logitsOf, makeModel, randomIds, type Served, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();
let files = 0;
function corpus(text: string | Buffer): string {
  const path = join(scratch, `corpus ${files++}`);
  writeFileSync(path, text);
  return path;
}

function counts({ last }: Served) {
  const { draft_proposed, draft_accepted } = keyedFields(last);
  return { proposed: Number(draft_proposed), accepted: Number(draft_accepted) };
}

// Sampled, so that the reply doesn't repeat itself, and only the corpus knows it.
const SAMPLED = { maxTokens: 40, temperature: 2, keys: ["seed=3"] };

describe.each(families)("$id", ({ id }) => {
  it("answers the same, and goes on the same, whether drafts are right, partly right or wrong", async () => {
    const model = await makeModel(scratch, casesOf(host.oracles, id)[0]);
    const prompt = randomIds(model, 140); // every window has wrapped
    const converse = async (served: Served) => {
      const first = await served.answer(prompt, SAMPLED);
      const drafts = counts(served);
      return { replies: [first, await served.answer([...prompt, ...first.ids, 1], { maxTokens: 8 })], ...drafts };
    };
    const { replies, proposed } = await serve(model, {}, converse);
    expect(proposed).toBe(0);
    const text = [...prompt.slice(-8), ...replies[0].ids];
    const other = (token) => (token + 1) % model.sizes.logits;
    const drafted = async (tokens: number[], flags = {}) => {
      const result = await serve(model, { draft: 15, "draft-corpus": corpus(tokens.join(" ")), ...flags }, converse);
      expect(result.replies).toEqual(replies);
      expect(result.proposed).toBeGreaterThan(0);
      return result;
    };
    const full = await drafted(text);
    expect(full.accepted).toBe(full.proposed);
    const partial = await drafted(
      text.map((token, at) => (at > 8 && at % 6 === 0 ? other(token) : token)),
      { cap: 1, chunk: 9 },
    );
    expect([partial.accepted > 0, partial.accepted < partial.proposed]).toEqual([true, true]);
    const misleading = replies[0].ids.flatMap((next, at) => [...text.slice(at, at + 8), other(next), 5, 6, -1]);
    expect((await drafted(misleading)).accepted).toBe(0);

    const greedy = (served: Served) => served.answer(prompt, { maxTokens: 24 });
    const plain = await serve(model, {}, greedy);
    const spoilt = plain.ids.map((token, at) => (at % 6 === 5 ? other(token) : token));
    await serve(model, { draft: 8, "draft-corpus": corpus([...prompt, ...spoilt].join(" ")) }, async (served) => {
      expect(await greedy(served)).toEqual(plain);
      expect(counts(served).accepted).toBeGreaterThan(0);
    });
  });
});

describe.each(["olmoe", "qwen36"])("within a draft of %s", async (id) => {
  const model = await makeModel(scratch, casesOf(host.oracles, id)[0]);
  const prompt = randomIds(model, 20);
  const { ids } = await serve(model, {}, (served) => served.answer(prompt, SAMPLED));
  const flags = { draft: 8, "draft-corpus": corpus([...prompt, ...ids].join(" ")) };

  it("a stop token or the limit ends the reply, and the session is left right", async () => {
    const converse = async (served: Served) => {
      const replies = [];
      for (const at of [4, 5, 7]) {
        for (const end of [{ keys: [...SAMPLED.keys, `stop=${ids[at]}`] }, { maxTokens: at }]) {
          const reply = await served.answer(prompt, { ...SAMPLED, ...end });
          replies.push(reply, await served.answer([...prompt, ...reply.ids, 9], { maxTokens: 1 }));
        }
      }
      return replies;
    };
    expect(await serve(model, flags, converse)).toEqual(await serve(model, {}, converse));
  });

  it("a turn that waits for a step can be stopped, cancelled or forced, and the session is left right", async () => {
    const step = (served: Served, verb: string, payload: string) => served.ask(`${verb} t ${payload.length}`, payload);
    const ends = [["STOP t"], ["CANCEL t"], ["FORCE t 3", "7 8"], ["OFFER t 2", "-5"]];
    for (const [header, payload] of ends) {
      const converse = async (served: Served) => {
        await served.ask(submitFrame(prompt, { maxTokens: 20, keys: ["step=1"] }));
        await step(served, "ALLOW", "1"); // a plain pass, to compare drafts with
        served.engine.send("OFFER t 11", "2 3 4 5 6 7");
        for (const token of "234") await step(served, "ALLOW", token);
        const said = [await served.ask(header, payload)];
        if (said[0] === "WAIT t") said.push(await served.ask("STOP t"));
        const { accepted } = counts(served);
        const next = await served.answer([...prompt, 1, 2, 3, 4, 7, 8, 9], { maxTokens: 1 });
        return { said: said.map((line) => line.replace(/ STAT .*/, "")), next, accepted };
      };
      const [plain, drafted] = await Promise.all([0, 8].map((draft) => serve(model, { draft }, converse)));
      expect([drafted.said, drafted.next]).toEqual([plain.said, plain.next]);
      if (plain.said.includes("DONE t")) expect(drafted.accepted).toBe(2);
      if (header.startsWith("OFFER")) expect(plain.said).toEqual(["ERROR t BAD_REQUEST The offer has bad token ids."]);
    }
  });

  it("a cancel leaves the next turn right, and batched turns get their own tokens", () =>
    serve(model, { ...flags, slots: 3, chunk: 12 }, async (served) => {
      served.engine.send(submitFrame(prompt, { ...SAMPLED, id: "c", maxTokens: 150 }));
      for (let token = 0; token < 3; token++) await served.until(/^DATA c /);
      served.engine.send("CANCEL c");
      await served.until(/^(DONE|ERROR) c /);
      const frames = [];
      for (const slot of [0, 1, 2]) served.engine.send(submitFrame(prompt, { ...SAMPLED, id: `t${slot}`, slot }));
      for (const _ of [0, 1, 2]) frames.push(...(await served.until(/^DONE /)));
      for (const slot of [0, 1, 2]) expect(answerIn(frames, `t${slot}`).ids).toEqual(ids);
    }));
});

describe.each(["olmoe", "qwen36"])("a constraint on %s", async (id) => {
  const model = await makeModel(scratch, casesOf(host.oracles, id)[0]);
  const prompt = randomIds(model, 20);
  // Of every ten tokens, the model chooses three.
  const forcedAt = (at: number) => (at % 10 < 3 ? undefined : (at * 7) % model.sizes.logits);
  function form(spell = (span: number[]) => span) {
    let at = 0;
    return {
      accept: () => void at++,
      mask: () => (forcedAt(at) === undefined ? undefined : maskOf(forcedAt(at))),
      forced: async () => spell(at % 10 < 3 ? [] : Array.from({ length: 10 - (at % 10) }, (_, i) => forcedAt(at + i))),
    };
  }
  function maskOf(token: number) {
    const mask = new Int32Array((token >> 5) + 1);
    mask[token >> 5] = 1 << (token % 32);
    return mask;
  }
  async function converse(draft: number, constraint, more = {}) {
    const settings = { ctx: 64, threads: 1, draft };
    const client = await startEngine(host, model, planModel(model, settings, false), settings);
    try {
      const request = { prompt, maxTokens: 36, temperature: 2, seed: 3, logprobs: 2, constraint, ...more };
      const scores = [];
      const { ids, stats } = await client.start(0, { ...request, onToken: (_, score) => scores.push(score) }).done;
      const again = [...[...request.prompt, ...ids].slice(0, 62), 9];
      const next = await client.start(0, { prompt: again, maxTokens: 1, logits: true }).done;
      return { said: { ids, scores, next: next.ids, logits: next.logits }, stats };
    } finally {
      await client.close();
    }
  }

  it("has its forced spans drafted, and gets the same tokens however they are spelt", async () => {
    const plain = await converse(0, form());
    expect(plain.stats.draft_proposed).toBe(0);
    const right = await converse(8, form());
    expect(right.said).toEqual(plain.said);
    expect(right.stats.draft_accepted).toBeGreaterThanOrEqual(5);
    expect(right.stats.phases.decode.forwards).toBeLessThanOrEqual(plain.stats.phases.decode.forwards - 5);
    const misspelt = await converse(
      8,
      form((span) => span.map((token, at) => (at === 3 ? token ^ 1 : token))),
    );
    expect(misspelt.said).toEqual(plain.said);
    expect(misspelt.stats.draft_accepted).toBeLessThan(misspelt.stats.draft_proposed);
    const silent = await converse(8, { ...form(), forced: undefined });
    expect([silent.said, silent.stats.draft_proposed]).toEqual([plain.said, 0]);
  });

  it("ends within a span at a stop token, the limit or the context's end", async () => {
    for (const end of [{ stops: [forcedAt(6)] }, { maxTokens: 7 }, { prompt: randomIds(model, 56) }]) {
      const [plain, drafted] = [await converse(0, form(), end), await converse(8, form(), end)];
      expect([drafted.said, drafted.stats.draft_accepted > 0]).toEqual([plain.said, true]);
    }
  });
});

it("sampled tokens that were drafted follow the model's own distribution", async () => {
  const [DRAWS, TOP, temperature] = [800, 3, 1];
  const model = await makeModel(scratch, join(host.oracles, "llama/plain"));
  const prompt = randomIds(model, 9);
  // The chance of every reply of three tokens, from the logits of an engine without drafts.
  let replies = [{ ids: [] as number[], chance: 1 }];
  await serve(model, {}, async (served) => {
    for (const _ of [0, 1, 2]) {
      const longer = [];
      for (const { ids, chance } of replies) {
        const logits = logitsOf(await served.answer([...prompt, ...ids], { maxTokens: 1 }));
        const top = [...logits.entries()].sort((a, b) => b[1] - a[1]).slice(0, TOP);
        const total = top.reduce((sum, [, logit]) => sum + Math.exp(logit), 0);
        longer.push(...top.map(([id, logit]) => ({ ids: [...ids, id], chance: (chance * Math.exp(logit)) / total })));
      }
      replies = longer;
    }
  });
  // The corpus guesses the likeliest token after any other. A reply's first token and its last are never drafted.
  const spans = replies.filter((_, at) => at % TOP === 0).map(({ ids }) => [...prompt, ...ids, -1].join(" "));
  const drawn = new Map<string, number>();
  const total = { proposed: 0, accepted: 0 };
  for (let seed = 0; seed < DRAWS; ) {
    // Each new engine drafts afresh, whatever the last one had learnt of the cost.
    await serve(model, { draft: 4, "draft-corpus": corpus(spans.join(" ")) }, async (served) => {
      for (const end = seed + DRAWS / 20; seed < end; seed++) {
        const keys = [`seed=${seed}`, `top_k=${TOP}`];
        const reply = String((await served.answer(prompt, { maxTokens: 4, temperature, keys })).ids.slice(0, 3));
        drawn.set(reply, (drawn.get(reply) ?? 0) + 1);
        for (const [name, count] of Object.entries(counts(served))) total[name] += count;
      }
    });
  }
  expect(Math.min(total.accepted, total.proposed - total.accepted)).toBeGreaterThan(20);
  const misfit = ({ ids, chance }) => ((drawn.get(String(ids)) ?? 0) - DRAWS * chance) ** 2 / (DRAWS * chance);
  // Pearson's bound at one in a thousand, for 26 degrees of freedom.
  expect(replies.reduce((sum, reply) => sum + misfit(reply), 0)).toBeLessThan(54.05);
});

describe("look-up", async () => {
  const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
  const run = (flags, env = {}) =>
    coli(["run", "--model", model.folder, "--ids", "1,2,3", "--ngen", 60, "--json", ...flags], { env });

  it("drafts from the context, and stops drafting what is mostly wrong", async () => {
    const [plain, drafted] = await Promise.all([json(run([])), json(run(["--draft", 4]))]);
    expect(drafted.ids).toEqual(plain.ids);
    expect(drafted.stats.draft_accepted).toBeGreaterThan(0);
    expect(drafted.stats.phases.decode.forwards).toBe(
      plain.stats.phases.decode.forwards - drafted.stats.draft_accepted,
    );

    const everyToken = Array.from({ length: 256 }, (_, token) => token);
    await serve(model, { draft: 4, ctx: 512 }, async (served) => {
      await served.answer(everyToken, { maxTokens: 250, temperature: 100, keys: ["seed=1"] });
      expect(counts(served).proposed).toSatisfy((proposed) => proposed > 0 && proposed < 250);
    });
  });

  it("drafts from a match of one token", async () => {
    const prompt = randomIds(model, 9);
    const { ids } = await serve(model, {}, (served) => served.answer(prompt, SAMPLED));
    const pairs = ids.slice(1).map((next, at) => `${ids[at]} ${next} -1`);
    await serve(model, { draft: 4, "draft-corpus": corpus(pairs.join(" ")) }, async (served) => {
      expect((await served.answer(prompt, SAMPLED)).ids).toEqual(ids);
      expect(counts(served).accepted).toBeGreaterThan(0);
    });
  });

  it("takes a corpus with a BOM and CRLF, and refuses a bad one by name", async () => {
    const { ids } = await json(run(["--temp", 2, "--seed", 1]));
    const { stats } = await json(
      run(["--temp", 2, "--seed", 1], { COLI_DRAFT_CORPUS: corpus(`\ufeff7 -1\r\n${ids.join(",\r\n")}\r\n`) }),
    );
    expect(stats.draft_accepted).toBeGreaterThan(0);
    expect(await refusal(run(["--draft-corpus", corpus("1 2 256")]))).toContain("from 0 to 255");
    expect(await refusal(run(["--draft-corpus", join(scratch, "absent")]))).toContain("is not a file");
    expect(await refusal(run(["--draft", 16]), 2)).toContain("from 0 to 15");
  });

  it("loads or refuses any corpus", async () => {
    const words = fc.array(
      fc.constantFrom("1", "2", "255", "-1", " ", " ", " ", "\n", ",", "-", "x", "\0", "99999999999"),
      { maxLength: 12 },
    );
    const isValid = (text) =>
      text.split(/[ \n,]+/).every((word) => /^(-1)?$/.test(word) || (/^\d+$/.test(word) && word < 256));
    const property = fc.asyncProperty(words, async (parts) => {
      const text = parts.join("");
      const reply = serve(model, { draft: 3, "draft-corpus": corpus(text) }, (served) => served.answer([1, 2, 1, 2]));
      if (isValid(text)) expect((await reply).ids).toHaveLength(6);
      else await expect(reply).rejects.toThrow("draft corpus");
    });
    await fc.assert(property, { seed: 9, numRuns: 30 });
  });
});
