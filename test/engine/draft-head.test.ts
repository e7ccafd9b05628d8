// A draft head's guesses depend on the tokens alone, not on how a session came by them. `coli verify` holds them to
// a reference's. With `guesses=1` the head drafts before every pass, so no count here depends on the clock.
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { type Frame, keyedFields } from "../../launcher/engine/frames.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { DRAFTS, readDrafts } from "../../launcher/verify/drafts.ts";
import { verifyCase } from "../../launcher/verify/verify.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";
import { answer, answerIn, host, makeModel, randomIds, type Served, serve, submitFrame } from "../support/engines.ts";

const scratch = scratchFolder();
const HEAD = { mtp: true, draft: 3 };
const headed = families.filter(({ capabilities }) => capabilities.includes("draft-head"));
const textCase = (id: string) => casesOf(host.oracles, id).findLast((folder) => !folder.endsWith("with-media"));
const modelOf = (id: string, options = {}) => makeModel(scratch, textCase(id), { draftHead: true, ...options });

/** The bits of each guess's logits, by "known step". */
function guessesIn(frames: Frame[], id = "t") {
  const own = frames.filter(({ fields }) => fields[0] === "GUESS" && fields[1] === id);
  return Object.fromEntries(own.map(({ fields, payload }) => [fields.slice(3, 5).join(" "), payload.toString("hex")]));
}

function counts({ last }: Served) {
  const { draft_proposed, draft_accepted } = keyedFields(last);
  return { proposed: Number(draft_proposed), accepted: Number(draft_accepted) };
}

async function watch(served: Served, prompt: number[], maxTokens = 5) {
  served.engine.send(submitFrame(prompt, { maxTokens, keys: ["guesses=1"] }));
  const frames = await served.until(/^(DONE|ERROR) /);
  const guesses = guessesIn(frames);
  const first = [0, 1, 2].map((step) => guesses[`${prompt.length + 1} ${step}`]);
  expect(first).not.toContain(undefined);
  return { ...answerIn(frames), guesses, first, ...counts(served) };
}

describe.each(headed)("the head of $id", async ({ id }) => {
  const model = await modelOf(id);
  const prompt = randomIds(model, 90);
  const afresh = async (tokens: number[]) => (await serve(model, HEAD, (served) => watch(served, tokens))).first;

  it("changes no logit and no token, and guesses the same in any chunks, with any cache", async () => {
    const plain = await serve(model, {}, (served) => served.answer(prompt, { maxTokens: 12 }));
    const whole = await serve(model, HEAD, (served) => watch(served, prompt, 12));
    expect(whole).toMatchObject(plain);
    expect(whole.proposed).toBeGreaterThan(whole.accepted);
    for (const flags of [{ chunk: 4, cap: 1 }, { chunk: 37 }])
      expect(await serve(model, { ...HEAD, ...flags }, (served) => watch(served, prompt, 12))).toMatchObject({
        ...plain,
        first: whole.first,
      });
    // Rejected drafts leave no trace.
    const [known] = Object.keys(whole.guesses)
      .findLast((key) => key.endsWith(" 2"))
      .split(" ");
    expect(Number(known)).toBeGreaterThan(prompt.length + 3);
    const later = await afresh([...prompt, ...plain.ids].slice(0, Number(known) - 1));
    expect([0, 1, 2].map((step) => whole.guesses[`${known} ${step}`])).toEqual(later);
  });

  it("follows forks, unwatched turns and snapshots", async () => {
    const other = randomIds(model, 3, 1);
    const longer = await serve(model, HEAD, async (served) => {
      const { ids } = await served.answer(prompt, { maxTokens: 40 });
      const longer = [...prompt, ...ids, ...other];
      const snapshot = await served.save();
      for (const tokens of [longer, [...longer.slice(0, -8), ...other], [...prompt.slice(0, 30), ...other]]) {
        expect((await watch(served, tokens)).first).toEqual(await afresh(tokens));
        if (model.family.capabilities.includes("truncate")) expect(served.reused).toBeGreaterThan(tokens.length - 6);
      }
      expect(await served.restore(snapshot)).toMatch(/^RESTORED /);
      const { first } = await watch(served, longer);
      expect(served.reused).toBeGreaterThan(prompt.length);
      return { tokens: longer, first };
    });
    expect(longer.first).toEqual(await afresh(longer.tokens));
  });

  it("guesses for each session of a batch", async () => {
    const prompts = [prompt, randomIds(model, 50, 2)];
    const frames = await serve(model, { ...HEAD, slots: 2 }, async (served) => {
      const submit = (tokens, slot) => submitFrame(tokens, { id: `s${slot}`, slot, keys: ["guesses=1"] });
      served.engine.send(prompts.map(submit).join("\n"));
      return [...(await served.until(/^DONE /)), ...(await served.until(/^DONE /))];
    });
    for (const [slot, tokens] of prompts.entries())
      expect(guessesIn(frames, `s${slot}`)[`${tokens.length + 1} 0`]).toBe((await afresh(tokens))[0]);
  });

  it("takes the state that the planner predicts, and none when it is off", async () => {
    for (const [flags, settings] of [
      [HEAD, {}],
      [{ draft: 3 }, { draft: 3, mtp: false }],
    ]) {
      const caps = await serve(model, flags, async (served) => served.caps);
      expect(Number(caps.state_bytes)).toBe(planModel(model, { ctx: 192, ...settings }, false).state_bytes);
    }
  });
});

describe("verification of a head", () => {
  it("has a recorded case in every family with one", () => {
    for (const { id } of headed) expect(casesOf(host.oracles, id).some(readDrafts), id).toBe(true);
  });

  it.each([
    ["id", ({ guesses }) => guesses[0].ids[0]++, /guess 0 after \d+ tokens is \d+, but \d+ is expected/],
    ["logit", ({ guesses }) => (guesses[0].logits[0] += 0.01), /guess 0 .* has a logit off by 0\.0/],
    ["digest", (drafts) => (drafts.sha256 = "0"), /Record it again/],
  ])("fails on another %s", async (_, change, problem) => {
    const folder = mkdtempSync(join(scratch, "case-"));
    cpSync(join(host.oracles, "glm/plain"), folder, { recursive: true });
    const drafts = readDrafts(folder);
    change(drafts);
    writeFileSync(join(folder, DRAFTS), JSON.stringify(drafts));
    const verdict = await verifyCase(host, folder, { threads: 1 });
    expect(verdict).toMatchObject({ passed: false, problem: expect.stringMatching(problem) });
  });
});

/** Of a float32 checkpoint. */
function rewrite(folder: string, edit: (name: string, value: number, index: number, shape: number[]) => number) {
  const path = join(folder, "model.safetensors");
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...tensors } = JSON.parse(file.toString("utf8", 8, start));
  for (const [name, { shape, data_offsets }] of Object.entries(tensors)) {
    for (let at = start + data_offsets[0], index = 0; at < start + data_offsets[1]; at += 4)
      file.writeFloatLE(edit(name, file.readFloatLE(at), index++, shape), at);
  }
  writeFileSync(path, file);
}

describe("a head that has learnt its model", async () => {
  const LAYERS = 4;
  /**
   * The head passes the embedding on, times `sign`. So it is right as far as the model's layers, times `gain`, change
   * nothing; or else it guesses the least likely token.
   */
  async function learnt(gain: number, sign = 1) {
    const model = await modelOf("glm", { format: "f32", layers: LAYERS });
    rewrite(model.folder, (name, value, index, [, columns]) => {
      if (/(enorm|\.norm)\.weight/.test(name)) return 1;
      if (name.includes("eh_proj")) return sign * Number(index % columns === Math.floor(index / columns));
      return /(o|down)_proj/.test(name) ? value * (name.includes(`layers.${LAYERS}.`) ? 0 : gain) : value;
    });
    return model;
  }
  // Under a slight gain the logits still depend on the whole session.
  const models = { all: await learnt(1e-4), some: await learnt(0.15), none: await learnt(0, -1) };
  const prompt = randomIds(models.all, 10);

  it.each(["all", "some", "none"])("has %s of its drafts accepted, and changes no token", async (share) => {
    const plain = await serve(models[share], {}, (served) => served.answer(prompt, { maxTokens: 41 }));
    const drafted = await serve(models[share], HEAD, (served) => watch(served, prompt, 41));
    expect(drafted).toMatchObject(plain);
    expect(drafted.proposed).toBeGreaterThanOrEqual(30);
    expect([drafted.accepted > 0, drafted.accepted === drafted.proposed]).toEqual([share !== "none", share === "all"]);
  });

  it("changes no sampled token, in streams that share their passes", async () => {
    const turns = [0, 1, 2].map((slot) => ({
      tokens: randomIds(models.some, 7 + 20 * slot, slot),
      submission: { id: `s${slot}`, maxTokens: 30, temperature: 0.2 * slot, keys: [`seed=${slot}`, "guesses=1"] },
    }));
    await serve(models.some, { ...HEAD, slots: 3, chunk: 10 }, async (served) => {
      served.engine.send(turns.map((turn, slot) => submitFrame(turn.tokens, { ...turn.submission, slot })).join("\n"));
      const frames = [];
      for (const _ of turns) {
        frames.push(...(await served.until(/^DONE /)));
        expect(counts(served)).toSatisfy(({ proposed, accepted }) => accepted > 0 && accepted < proposed);
      }
      for (const { tokens, submission } of turns)
        expect(answerIn(frames, submission.id)).toEqual(
          await serve(models.some, {}, (alone) => alone.answer(tokens, submission)),
        );
    });
  });

  it("ends within a draft at a stop token, the limit, a STOP or a CANCEL, and the session is left right", async () => {
    const { ids } = await serve(models.all, {}, (served) => served.answer(prompt));
    expect(ids.indexOf(ids[2])).toBe(2);
    const next = [...prompt, ...ids.slice(0, 2), 9];
    const { ids: wanted, logits, first } = await serve(models.all, HEAD, (served) => watch(served, next));
    const interrupted = (verb: string) => async (served: Served) => {
      await served.ask(submitFrame(prompt, { keys: ["guesses=1", "step=1"] }));
      for (const _ of [0, 1]) expect(await served.ask("ALLOW t 0", "")).toBe("WAIT t");
      return served.ask(`${verb} t`);
    };
    const ends = [
      [
        (served) => served.ask(submitFrame(prompt, { keys: ["guesses=1", `stop=${ids[2]}`] })),
        /^DONE t STAT 2 .*draft_proposed=3/,
      ],
      [
        (served) => served.ask(submitFrame(prompt, { keys: ["guesses=1"], maxTokens: 3 })),
        /^DONE t STAT 3 .*draft_proposed=1/,
      ],
      [interrupted("STOP"), /^DONE t STAT 2 .*draft_proposed=3 draft_accepted=1/],
      [interrupted("CANCEL"), /^ERROR t CANCELLED/],
    ];
    for (const [end, said] of ends)
      await serve(models.all, HEAD, async (served) => {
        expect(await end(served)).toMatch(said);
        expect(await watch(served, next)).toMatchObject({ ids: wanted, logits, first });
        expect(served.reused).toBe(next.length - 1);
      });
  });

  it("drafts by default, and not with --draft 0", async () => {
    const { folder } = models.all;
    const run = (...flags) =>
      json(coli(["run", "--model", folder, "--ids", "1,2", "--max-tokens", 8, "--ignore-eos", "--json", ...flags]));
    const [on, off] = [await run(), await run("--draft", "0")];
    expect(on.ids).toEqual(off.ids);
    expect([on.stats.draft_accepted > 0, off.stats.draft_proposed]).toEqual([true, 0]);
    expect(on.stats.state_bytes).toBeGreaterThan(off.stats.state_bytes);
  });
});

describe("a checkpoint with a head", async () => {
  const model = await modelOf("glm");
  const prompt = randomIds(model, 20);

  it("stops drafting when the head is always wrong", () =>
    serve(model, HEAD, async (served) => {
      await served.answer(prompt, { maxTokens: 160, temperature: 100, keys: ["seed=1"] });
      expect(counts(served).proposed).toBeLessThan(80);
    }));

  it("refuses a snapshot that was taken without the head", async () => {
    const snapshot = await serve(model, {}, (served) => served.answer(prompt).then(() => served.save()));
    expect(await serve(model, HEAD, (served) => served.restore(snapshot))).toMatch(/^ERROR r BAD_SNAPSHOT .*--mtp/);
  });

  it("names a tensor that the head lacks, and runs without the head", async () => {
    const damaged = await modelOf("glm");
    const path = join(damaged.folder, "model.safetensors");
    writeFileSync(path, readFileSync(path, "latin1").replace("hnorm.weight", "xnorm.weight"), "latin1");
    await expect(answer(damaged, HEAD, prompt)).rejects.toThrow(/hnorm\.weight.*--no-mtp/);
    const { status, stdout } = await coli(["doctor", "--model", damaged.folder]);
    expect([status, stdout]).toEqual([1, expect.stringContaining("hnorm.weight")]);
    expect(await answer(damaged, { draft: 3 }, prompt)).toEqual(await answer(model, {}, prompt));
  });

  it("drafts by look-up once the head is gone", async () => {
    await serve(await modelOf("glm", { draftHead: false }), { ...HEAD, ctx: 512 }, async (served) => {
      const everyToken = Array.from({ length: model.sizes.vocabulary }, (_, token) => token);
      served.engine.send(submitFrame(everyToken, { keys: ["guesses=1"] }));
      expect(guessesIn(await served.until(/^DONE /))).toEqual({});
      expect(counts(served).proposed).toBeGreaterThan(0);
    });
  });

  it("counts the head in memory, and not among the parameters", async () => {
    const bare = planModel(await modelOf("glm", { draftHead: false }), {}, false);
    const [on, off] = [planModel(model, {}, false), planModel(model, { draft: 0 }, false)];
    const { params_total, params_active, experts, expert_bytes, dense_bytes } = bare;
    for (const plan of [on, off])
      expect(plan).toMatchObject({ params_total, params_active, experts, expert_bytes, dense_bytes });
    expect([on.head_bytes > 0, off.head_bytes]).toEqual([true, 0]);
    expect(on.ram_bytes - off.ram_bytes).toBeGreaterThan(on.head_bytes);
  });

  it("gives the head's experts the last row of the maps", async () => {
    const rows = (flags) => serve(model, flags, async ({ greeting }) => Number(greeting.at(-1).fields[1]));
    expect(await rows(HEAD)).toBe((await rows({ draft: 3 })) + 1);
  });

  it("converts it to int8 where the model gets int4, or drops it with --no-mtp", async () => {
    const convert = async (name: string, ...flags) => {
      const out = join(scratch, name);
      await json(coli(["convert", "--model", model.folder, "--out", out, "--quant", "int4", "--json", ...flags]));
      return openCheckpoint(families, out);
    };
    const converted = await convert("kept");
    const formats = (inHead: boolean) =>
      new Set(
        [...converted.withHead().everyWeight()].filter((each) => each.inHead === inHead).map(converted.storedFormat),
      );
    expect([formats(false).has("int4"), formats(true).has("int4"), formats(true).has("int8")]).toEqual([
      true,
      false,
      true,
    ]);
    const guessed = (checkpoint, flags) => serve(checkpoint, { ...HEAD, ...flags }, (served) => watch(served, prompt));
    expect(await guessed(converted, { cap: 2 })).toEqual(await guessed(model, { quant: "int4" }));
    expect((await convert("dropped", "--no-mtp")).inventory.storesHead).toBe(false);
  });
});
