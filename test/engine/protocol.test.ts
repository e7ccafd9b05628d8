import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { RandomBytes } from "../../launcher/synth/random.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, answerIn, host, logitsOf, makeModel, randomIds, serve, submitFrame } from "../support/engines.ts";

const model = await makeModel(scratchFolder(), join(host.oracles, "olmoe/plain"));
const prompt = randomIds(model, 9);
const greedy = await answer(model, {}, prompt);
const stepped = (maxTokens = 6, ...keys: string[]) => submitFrame(prompt, { maxTokens, keys: ["step=1", ...keys] });
const stepFrame = (verb: string, ids: readonly number[]) => `${verb} t ${ids.join(" ").length}\n${ids.join(" ")}`;

describe("a turn's end", () => {
  it("comes at a stop token, which is not sent", () =>
    serve(model, {}, async (served) => {
      const stop = greedy.ids[3] as number;
      const { ids } = await served.answer(prompt, { keys: [`stop=99999,${stop}`] });
      expect(ids).toEqual(greedy.ids.slice(0, greedy.ids.indexOf(stop)));
      expect(served.last.fields[8]).toBe("0");
    }));

  it("comes when the context is full", () =>
    serve(model, { ctx: 12 }, async (served) => {
      expect((await served.answer(prompt, { maxTokens: 1000 })).ids).toEqual(greedy.ids.slice(0, 3));
      expect(served.last.fields[8]).toBe("1");
      expect(await served.ask(submitFrame(randomIds(model, 12)))).toBe("ERROR t CONTEXT_EXCEEDED 12 12");
      expect(logitsOf(await served.answer(randomIds(model, 12), { maxTokens: 0 }))).toHaveLength(model.sizes.logits);
    }));

  it.for([
    ["STOP", /^DONE t STAT 1 /],
    ["CANCEL", /^ERROR t CANCELLED$/],
  ] as const)("comes with %s, and leaves the slot usable", ([verb, end]) =>
    serve(model, {}, async (served) => {
      expect(await served.ask(stepped())).toBe("WAIT t");
      expect(await served.ask(stepFrame("ALLOW", []))).toBe("WAIT t");
      expect(await served.ask(`${verb} t`)).toMatch(end);
      expect(await served.ask(`${verb} t`)).toBe("ERROR t NOT_FOUND");
      expect(await served.answer(prompt)).toEqual(greedy);
    }),
  );
});

describe("step mode", () => {
  it("samples among the allowed tokens only", () =>
    serve(model, {}, async (served) => {
      const ranked = [...logitsOf(greedy).entries()].sort((a, b) => b[1] - a[1]).map(([id]) => id);
      await served.ask(stepped());
      served.engine.send(stepFrame("ALLOW", [ranked[40], ranked[5], ranked[40], ranked[9]] as number[]));
      expect(answerIn(await served.until(/^WAIT /)).ids).toEqual([ranked[5]]);
    }));

  it("continues a forced span as if it were in the prompt", async () => {
    const span = randomIds(model, 5, 1);
    const [next] = (await answer(model, {}, [...prompt, ...span])).ids;
    await serve(model, { chunk: 3 }, async (served) => {
      await served.ask(stepped());
      served.engine.send(stepFrame("FORCE", span));
      expect(answerIn(await served.until(/^WAIT /)).ids).toEqual(span);
      served.engine.send(stepFrame("ALLOW", []));
      expect(answerIn(await served.until(/^DONE /)).ids).toEqual([next]);
    });
  });

  it("cuts a forced span at the limit and at a stop token", () =>
    serve(model, {}, async (served) => {
      for (const submit of [stepped(2), stepped(6, "stop=7")]) {
        await served.ask(submit);
        served.engine.send(stepFrame("FORCE", [5, 6, 7, 8]));
        expect(answerIn(await served.until(/^DONE /)).ids).toEqual([5, 6]);
      }
    }));

  it("ends the turn on bad ids", () =>
    serve(model, {}, async (served) => {
      for (const step of [stepFrame("FORCE", []), stepFrame("ALLOW", [model.sizes.logits])]) {
        await served.ask(stepped());
        expect(await served.ask(step)).toMatch(/^ERROR t BAD_REQUEST/);
      }
    }));

  it("keeps a waiting turn's slot and id from others", () =>
    serve(model, { slots: 2 }, async (served) => {
      await served.ask(stepped(1));
      expect(await served.ask(submitFrame(prompt, { id: "u" }))).toBe("ERROR u SLOT_BUSY");
      expect(await served.ask("SAVE u 0")).toBe("ERROR u SLOT_BUSY");
      expect(await served.ask(submitFrame(prompt, { slot: 1 }))).toBe("ERROR t DUPLICATE_ID");
      expect(await served.answer(prompt, { id: "u", slot: 1 })).toEqual(greedy);
      expect(await served.ask(stepFrame("ALLOW", []))).toMatch(/^DONE t STAT 1 /);
    }));
});

describe("the stream stays in step", () => {
  // This payload would be answered if it were taken for a frame.
  const bait = "9\nSTOP bait";
  it.for([
    ["an unknown key", "SUBMIT x 0 11 4 0 1 colour=1", bait, /BAD_REQUEST .*colour/],
    ["a repeated key", "SUBMIT x 0 11 4 0 1 seed=1 seed=2", bait, /BAD_REQUEST .*seed/],
    ["a bad temperature", "SUBMIT x 0 11 4 nan 1", bait, /BAD_REQUEST .*temperature/],
    ["a bad top_p", "SUBMIT x 0 11 4 1 0", bait, /BAD_REQUEST .*top_p/],
    ["too few fields", "SUBMIT x 0 11", bait, /BAD_REQUEST/],
    ["a slot out of range", "SUBMIT x 1 11 4 0 1", bait, /BAD_REQUEST Slots/],
    ["text for ids", "SUBMIT x 0 11 4 0 1", bait, /BAD_REQUEST Token ids/],
    ["an id out of range", "SUBMIT x 0 5 4 0 1", "99999", /BAD_REQUEST Token ids/],
    ["an empty prompt", "SUBMIT x 0 0 4 0 1", "", /EMPTY_PROMPT/],
    ["extension bytes", "SUBMIT x 0 1 4 0 1 11", `1${bait}`, /BAD_REQUEST .*extension/],
    ["a payload past its length", "SUBMIT x 0 1 4 0 1", "1 2 3", /BAD_FRAME/],
    ["a long header", `SUBMIT x 0 11 4 0 1 stop=${"1,".repeat(3000)}`, bait, /BAD_REQUEST .*longer/],
    ["a huge payload", `RESTORE x 0 ${20 << 20}`, "\n".repeat(20 << 20), /BAD_REQUEST .*too large/],
    ["an image", "IMAGE x 11", bait, /BAD_REQUEST/],
    ["a mask for no turn", "MASK x 11", bait, /NOT_FOUND/],
    ["too many logprobs", "SUBMIT x 0 11 4 0 1 logprobs=33", bait, /BAD_REQUEST .*logprobs/],
    ["an echo of the first token", "SUBMIT x 0 11 4 0 1 echo=0", bait, /BAD_REQUEST .*echo/],
    ["a repetition penalty of 0", "SUBMIT x 0 11 4 0 1 repetition_penalty=0", bait, /BAD_REQUEST .*repetition/],
    ["a step for no turn", "FORCE x 11", bait, /NOT_FOUND/],
  ] as const)("after %s", ([, header, payload, error]) =>
    serve(model, {}, async (served) => {
      expect(await served.ask(header, payload)).toMatch(new RegExp(`^ERROR x ${error.source}`));
      expect(await served.answer(prompt)).toEqual(greedy);
    }),
  );

  it.for([1, 2, 3])("after random frames of seed %i", (seed) => {
    const random = new RandomBytes(seed, "frames");
    const pick = <Item>(...items: Item[]) => items[(random.words(1)[0] as number) % items.length] as Item;
    const odd = ["-1", "1e400", "nan", "9".repeat(20), "é", "\0", "%s%n", "=", "2"];
    const mostly = (...usual: (string | number)[]) =>
      pick(0, 1, 1, 1, 1, 1, 1, 1, 1, 1) ? pick(...usual) : pick(...odd);
    const ids = ["a", "b", "c"];
    return serve(model, { slots: 2, ctx: 40, chunk: 7, cap: 1 }, async (served) => {
      for (let count = 0; count < 600; count++) {
        const some = () => Buffer.from(randomIds(model, pick(0, 1, 2, 9, 39, 40, 300), count).join(" "));
        const payload = pick(some, some, some, () => random.bytes(pick(1, 33, 500)))();
        const [id, slot] = [mostly(...ids, "i".repeat(70)), mostly(0, 1)];
        // A number straight after top_p would announce extension bytes.
        const keys = `seed=${count} ${mostly("step=1", "step=0")} ${mostly("top_k=3", "stop=1,2", "logits=1", "logprobs=32", "echo=3", "presence_penalty=2")}`;
        const submit = `SUBMIT ${id} ${slot} ${payload.length} ${mostly(0, 3, 99)} ${mostly(0, 1)} ${mostly(1, 0.5)} ${keys}`;
        const step = `${pick("ALLOW", "FORCE", "MASK", "OFFER")} ${id} ${payload.length}`;
        const header = pick(submit, submit, step, step, `RESTORE ${id} ${slot} ${payload.length}`, undefined);
        if (header) served.engine.send(header, payload);
        else
          served.engine.send(`${pick("STOP", "CANCEL", "SAVE", "REACH", "", "HELLO")} ${id} ${slot} ${mostly(0, 5)}`);
        // A round trip lets the turns advance between frames.
        served.engine.send(`STOP mark${count}`);
        await served.until(new RegExp(`^ERROR mark${count} NOT_FOUND$`));
      }
      for (const id of [...ids, ...odd, "last"]) served.engine.send(`CANCEL ${id}`);
      await served.until(/^ERROR last /);
      expect(await served.answer(prompt)).toEqual(greedy);
    });
  });
});
