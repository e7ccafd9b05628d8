// MEDIA frames as the engine judges them, on a tower whose input is simple: a level for each of a few bands.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { scratchFolder } from "../support/commands.ts";
import { answer, host, makeModel, type Served, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();
const BANDS = 3;

function modelWith(more, options = {}) {
  const folder = mkdtempSync(join(scratch, "config-"));
  const config = JSON.parse(readFileSync(join(host.oracles, "inkling/plain/config.json"), "utf8"));
  writeFileSync(join(folder, "config.json"), JSON.stringify({ ...config, ...more }));
  return makeModel(scratch, folder, options);
}

const hearing = { audio_token_id: 9, audio_config: { n_mel_bins: BANDS, mel_vocab_size: 4 } };
const model = await modelWith(hearing);
const LEVELS = [0, 1, 2, 3, 2, 1];
const PROMPT = [5, -1, -1, 6, 7];

function attach(served: Served, { values = LEVELS, item = "audio 1 2 1 1 2 1 1", id = "t" } = {}) {
  const bytes = new Uint8Array(new Float32Array(values).buffer);
  served.engine.send(`MEDIA ${id} ${bytes.length} ${item}`, bytes);
}

function hear(served: Served, values = LEVELS, prompt = PROMPT, keys: string[] = []) {
  attach(served, { values });
  return served.answer(prompt, { keys });
}

const heard = await serve(model, {}, hear);

describe("an item", () => {
  it("decides the reply, in place of its placeholder's embedding", async () => {
    expect((await serve(model, {}, (served) => hear(served, LEVELS.toReversed()))).logits).not.toBe(heard.logits);
    expect((await answer(model, {}, [5, 9, 9, 6, 7])).logits).not.toBe(heard.logits);
  });

  it("needs no values where the slot holds it, and is told from another by its ids", () =>
    serve(model, {}, async (served) => {
      const longer = [...PROMPT, 8];
      const wanted = await hear(served, LEVELS, longer);
      attach(served);
      await served.answer(PROMPT, { maxTokens: 0 });
      expect(await hear(served, [], longer)).toEqual(wanted);
      expect(served.reused).toBe(PROMPT.length);
      expect((await hear(served, LEVELS.toReversed(), [5, -2, -2, 6, 7])).logits).not.toBe(heard.logits);
      expect(served.reused).toBeLessThanOrEqual(1);
    }));

  it("belongs only to the request of its id", () =>
    serve(model, {}, async (served) => {
      attach(served, { id: "other" });
      expect(await served.ask(submitFrame(PROMPT))).toMatch(/^ERROR t BAD_REQUEST /);
    }));
});

describe("a bad item", () => {
  const faults = [
    ["too few values", [{ values: [0, 1] }], PROMPT, `has ${BANDS} float32 values`],
    ["no values, in a slot that lacks it", [{ values: [] }], PROMPT, "lacks an item"],
    ["a value that is not finite", [{ values: [0, 1, 2, 3, 2, Number.NaN] }], PROMPT, "not finite"],
    ["a level past the table", [{ values: [0, 1, 2, 4, 2, 1] }], PROMPT, "from 0 to 3"],
    ["a negative level", [{ values: [0, 1, 2, -1, 2, 1] }], PROMPT, "from 0 to 3"],
    ["an unknown modality", [{ item: "smell 1 2 1 1 2 1 1" }], PROMPT, "Bad MEDIA header"],
    ["an empty grid", [{ item: "audio 1 0 1 1 2 1 1" }], PROMPT, "Bad MEDIA header"],
    ["a grid that overflows", [{ item: "audio 1 4194304 4194304 4194304 2 1 1" }], PROMPT, "Bad MEDIA header"],
    ["a tower that the config lacks", [{ item: "image 1 2 1 1 2 1 1" }], PROMPT, "has no vision_config"],
    ["a layout that the tower doesn't make", [{ item: "audio 1 2 1 1 1 1 1" }], [5, -1, 6], "makes 2 tokens"],
    ["an overlap", [{}, { item: "audio 2 2 1 1 2 1 1" }], [5, -1, -1, -1, 7], "don't overlap"],
    ["a place past the prompt", [{}], [5], "past the prompt"],
    ["a prompt that ends within it", [{}], [5, -1], "can't begin within"],
    ["text in its place", [{}], [5, -1, 4, 6], "negative ids"],
    ["a negative id beside it", [{}], [5, -1, -1, -1], "negative ids"],
  ] as const;

  it("fails its request, and no other", () =>
    serve(model, {}, async (served) => {
      for (const [name, items, prompt, message] of faults) {
        await served.answer([1, 2]);
        for (const item of items) attach(served, item);
        const end = await served.ask(submitFrame(prompt));
        expect(end, name).toMatch(/^ERROR t /);
        expect(end, name).toContain(message);
        expect(await hear(served), name).toEqual(heard);
      }
    }));

  it("is named when the checkpoint lacks its tower, whose text still runs", async () =>
    serve(await modelWith(hearing, { towers: false }), {}, async (served) => {
      attach(served);
      expect(await served.ask(submitFrame(PROMPT))).toMatch(/^ERROR t .*model\.audio\./);
      expect(await served.answer([5, 6])).toEqual(await answer(model, {}, [5, 6]));
    }));
});
