import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { Engine, type GenerateOptions, type Session } from "../../workspace/api/index.ts";
import { ATTENTION, all, RECURRENT, textModel } from "../support/api.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
const CONTEXT = 96;
const CHUNK = 16;
const SAMPLED = { temperature: 0.9, topK: 40, topP: 0.95, seed: 7, stops: [] };
const idsFrom = (first: number, count: number) => Array.from({ length: count }, (_, at) => (first + 7 * at) % 256);
const code = (name: string) => ({ name: "ColiError", code: name });

describe.each([ATTENTION, RECURRENT])("%s", (oracleCase) => {
  let folder: string;
  let engine: Engine;
  const passes = async () => (await engine.stats()).passes;

  async function fresh(prompt: number[], options: GenerateOptions): Promise<number[]> {
    await using session = engine.session();
    return await all(session.generate(prompt, options));
  }

  beforeAll(async () => {
    vi.stubEnv("COLI_CACHE_DIR", scratch);
    folder = await textModel(scratch, oracleCase);
    engine = await Engine.open(folder, { ctx: CONTEXT, chunk: CHUNK, threads: 1, cap: 2, usage: false });
  });
  afterAll(() => engine.close());

  test("tokens and text are those of coli run", async () => {
    const flags = ["--temp", 0.9, "--top-k", 40, "--top-p", 0.95, "--seed", 7, "--max-tokens", 24, "--ignore-eos"];
    const run = await json(coli(["run", "--model", folder, "Ça va?", ...flags, "--json"]));
    const prompt = await engine.encodeChat([{ role: "user", content: "Ça va?" }]);
    expect(prompt).toEqual(run.prompt_ids);
    using session = engine.session();
    const reply = session.generate(prompt, { ...SAMPLED, maxTokens: 24 });
    expect((await all(engine.text(reply))).join("")).toBe(run.text);
    expect(session.tokens).toEqual([...prompt, ...run.ids]);
    expect(reply.reason).toBe("length");
    expect(await engine.decode(run.ids)).toBe(run.text);
    expect(session.memory).toBeGreaterThan(0);
    expect(await engine.encode("a</s>")).toEqual([256, 97, 257]);
    expect(await engine.encode("</s>", { plain: true })).toEqual([...Buffer.from("</s>")]);
  });

  test("a reply ends at a stop token or with the context", async () => {
    const ids = await fresh([1, 2], { ...SAMPLED, maxTokens: 1000 });
    expect(ids).toHaveLength(CONTEXT - 2);
    using session = engine.session();
    const reply = session.generate([1, 2], { ...SAMPLED, stops: [ids[5] as number] });
    expect(await all(reply)).toEqual(ids.slice(0, ids.indexOf(ids[5] as number)));
    expect(reply.reason).toBe("stop");
  });

  test("sessions share their passes, and each gets the tokens it would get alone", async () => {
    const prompts = [1, 2, 3, 4].map((first) => idsFrom(first, 3));
    const options = { ...SAMPLED, maxTokens: 12 };
    const before = await passes();
    const together = await Promise.all(prompts.map((prompt) => fresh(prompt, options)));
    expect((await passes()) - before).toBe(12);
    for (const [at, prompt] of prompts.entries()) expect(await fresh(prompt, options)).toEqual(together[at]);
  });

  test("nothing is read twice after an append, a restore or a longer conversation", async () => {
    const prompt = idsFrom(5, 3 * CHUNK);
    const expected = await fresh(prompt, { ...SAMPLED, maxTokens: 3 });
    using first = engine.session();
    using second = engine.session();
    await first.append(prompt);
    await second.restore(await first.snapshot());
    for (const session of [first, second]) {
      const before = await passes();
      expect(await all(session.generate([], { ...SAMPLED, maxTokens: 3 }))).toEqual(expected);
      await all(session.generate([...session.tokens, 9], { ...SAMPLED, maxTokens: 1, replace: true }));
      expect((await passes()) - before).toBe(4);
    }
  });

  test("truncation goes as far back as the state does", async () => {
    using session = engine.session();
    await session.append(idsFrom(0, 40));
    expect(await session.reachable(10)).toBe(oracleCase === RECURRENT ? 0 : 10);
    if (oracleCase === RECURRENT) await expect(session.truncate(10)).rejects.toMatchObject(code("refused"));
    else await session.truncate(10);
    expect(session.length).toBe(oracleCase === RECURRENT ? 40 : 10);
  });

  test("an abort ends a turn within a token or a chunk, and frees the session", async () => {
    using session = engine.session();
    const between = new AbortController();
    const reply = session.generate([1], { ...SAMPLED, signal: between.signal });
    await reply.next();
    between.abort(new Error("enough"));
    expect(await all(session.generate([], { ...SAMPLED, maxTokens: 2 }))).toHaveLength(2);
    await expect(reply.next()).rejects.toThrow("enough");
    await expect(session.append([1], { signal: between.signal })).rejects.toThrow("enough");
    expect(session.length).toBe(4);

    const reading = new AbortController();
    const before = await passes();
    const appended = session.append(idsFrom(0, 5 * CHUNK), { signal: reading.signal });
    reading.abort();
    await expect(appended).rejects.toMatchObject({ name: "AbortError" });
    expect((await passes()) - before).toBeLessThanOrEqual(1);
  });

  test("bad input is refused, and changes nothing", async () => {
    using session = engine.session();
    await session.append([1, 2, 3]);
    const snapshot = await session.snapshot();
    const flipped = (at: number) => snapshot.map((byte, index) => (index === at ? byte ^ 1 : byte));
    const damaged = [0, 40, ...[1, 10, 14, 18, 24].map((back) => snapshot.length - back)].map(flipped);
    const inputs = [[272], [-1], [1.5], [null], "text", null, idsFrom(0, CONTEXT - 3)] as never[];
    const options = [{ temp: 1 }, { topP: 0 }, { seed: "1" }, { maxTokens: 0 }, { stops: [-1] }, { signal: {} }, null];
    const calls = [
      ...inputs.map((input) => () => all(session.generate(input))),
      ...options.map((each) => async () => session.generate([1], each as never)),
      ...[...damaged, snapshot.subarray(1), new Uint8Array(), "text"].map(
        (each) => () => session.restore(each as never),
      ),
      ...[4, -1, Number.NaN].map((length) => () => session.truncate(length)),
      () => all(session.generate([], { replace: true })),
      () => engine.encode(1 as never),
      () => engine.encodeChat([{ role: "user" }] as never),
      () => engine.decode([272]),
    ];
    for (const call of calls) await expect(call()).rejects.toMatchObject(code("refused"));
    expect(await session.snapshot()).toEqual(snapshot);
  });

  test("calls out of order are errors", async () => {
    const sessions = Array.from({ length: engine.sessions }, () => engine.session());
    const session = sessions[0] as Session;
    expect(() => engine.session()).toThrow("All 4 sessions are open");
    await expect(engine.close()).rejects.toMatchObject(code("busy"));
    expect(() => engine[Symbol.dispose]()).toThrow("Close them first");

    const reply = session.generate([1], SAMPLED);
    await reply.next();
    const calls = [
      () => session.generate([1]).next(),
      () => session.append([1]),
      () => session.reset(),
      () => session.reachable(0),
      () => session.snapshot(),
      () => session.restore(new Uint8Array()),
    ];
    for (const call of calls) await expect(call()).rejects.toMatchObject(code("busy"));
    const pending = expect(reply.next()).rejects.toMatchObject(code("closed"));
    for (const each of [...sessions, session]) each[Symbol.dispose]();
    const successor = fresh([3, 4], { ...SAMPLED, maxTokens: 4 });
    await pending;
    for (const call of calls) await expect(call()).rejects.toMatchObject(code("closed"));
    expect(await successor).toEqual(await fresh([3, 4], { ...SAMPLED, maxTokens: 4 }));
  });

  test("after any operations, a session continues as a new one with its tokens would", async () => {
    const draws = new RandomBytes(1, oracleCase).words(4000).values();
    const below = (limit: number) => (draws.next().value as number) % limit;
    const saved: { tokens: number[]; snapshot: Uint8Array }[] = [];
    const replies: { prompt: number[]; seed: number; ids: number[] }[] = [];

    async function wander(): Promise<void> {
      let [session, tokens] = [engine.session(), [] as number[]];
      for (let step = 0; step < 50; step++) {
        const input = idsFrom(below(256), below(20));
        const operation = tokens.length > CONTEXT - 26 ? below(2) : below(8);
        if (operation === 0) {
          session[Symbol.dispose]();
          [session, tokens] = [engine.session(), []];
        } else if (operation === 1) {
          tokens = tokens.slice(0, await session.reachable(below(tokens.length + 1)));
          await session.truncate(tokens.length);
        } else if (operation === 2) {
          const abort = new AbortController();
          if (below(2)) setImmediate(() => abort.abort());
          await session
            .append(input, { signal: abort.signal })
            .catch((error) => expect(error).toBe(abort.signal.reason));
          tokens = [...tokens, ...input];
        } else if (operation === 3) {
          saved.push({ tokens, snapshot: await session.snapshot() });
        } else if (operation === 4 && saved.length > 0) {
          const chosen = saved[below(saved.length)] as (typeof saved)[number];
          await session.restore(chosen.snapshot);
          tokens = chosen.tokens;
        } else if (tokens.length + input.length > 0) {
          const [seed, wanted, ids] = [below(100), 1 + below(5), [] as number[]];
          for await (const id of session.generate(input, { ...SAMPLED, seed, maxTokens: 4 }))
            if (ids.push(id) === wanted) break;
          replies.push({ prompt: [...tokens, ...input], seed, ids });
          tokens = [...tokens, ...input, ...ids];
        }
        expect(session.tokens).toEqual(tokens);
      }
      await session.close();
    }

    await wander();
    await Promise.all([wander(), wander()]);
    expect(replies.length).toBeGreaterThan(20);
    for (const { prompt, seed, ids } of replies)
      expect(await fresh(prompt, { ...SAMPLED, seed, maxTokens: ids.length })).toEqual(ids);
  });

  test("the event loop turns while the engine works", async () => {
    using session = engine.session();
    const snapshot = await session.snapshot();
    // Work that was done within a call would have settled its promise before the loop's next turn.
    for (const act of [
      () => session.append(idsFrom(0, 80)),
      () => session.snapshot(),
      () => session.restore(snapshot),
    ]) {
      let turned = false;
      setImmediate(() => {
        turned = true;
      });
      await act();
      expect(turned).toBe(true);
    }
  });

  test("a closed engine refuses everything, but for closing again", async () => {
    await Promise.all([engine.close(), engine[Symbol.asyncDispose]()]);
    engine[Symbol.dispose]();
    expect(() => engine.session()).toThrow("closed");
    for (const call of [() => engine.stats(), () => engine.encode("a"), () => engine.decode([1])])
      await expect(call()).rejects.toMatchObject(code("closed"));
  });
});
