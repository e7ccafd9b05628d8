// What every tower owes, on each oracle case that has images or audio.
import { cpSync, mkdtempSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { EngineClient } from "../../launcher/engine/client.ts";
import { cells } from "../../launcher/media/media.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf, readCase, TOLERANCE } from "../../launcher/verify/cases.ts";
import { type CasePrompt, promptOf } from "../../launcher/verify/prompt.ts";
import { scratchFolder } from "../support/commands.ts";
import { convert, type Flags, host, isasOf, makeModel, serve } from "../support/engines.ts";

const scratch = scratchFolder();
const cases = families
  .flatMap((family) => casesOf(host.oracles, family.id).map((folder) => ({ family, oracle: readCase(folder) })))
  .filter(({ oracle }) => oracle.expected.media)
  .map((each, turn) => ({ ...each, turn, name: basename(each.oracle.folder) }));

/** Also answers the rows that the towers gave. */
function run(model: Checkpoint, flags: Flags, given: CasePrompt, maxTokens = 3) {
  return serve(model, { ...flags, ctx: given.prompt.length + maxTokens }, async ({ engine }) => {
    const rows: number[] = [];
    const { ids, logits } = await new EngineClient(engine, {}).generate({
      ...given,
      maxTokens,
      logits: true,
      onTrace({ point, position, width, values }) {
        if (point === "embedding")
          rows.push(...values.filter((_, at) => given.prompt[position + Math.floor(at / width)] < 0));
      },
    });
    return { ids, logits: [...logits], rows };
  });
}

const distance = (got: number[], wanted: number[]) =>
  Math.hypot(...wanted.map((value, at) => value - got[at])) / Math.hypot(...wanted);

describe.each(cases)("$family.id $name", ({ family, oracle, turn }) => {
  const { expected, folder } = oracle;
  let model: Checkpoint;
  let given: CasePrompt;
  let isas: string[];
  beforeAll(async () => {
    model = expected.synth ? await makeModel(scratch, folder, expected.synth) : openCheckpoint(families, folder);
    [given, isas] = await Promise.all([promptOf(model, oracle), isasOf(family)]);
  });

  it("matches the oracle on every instruction set", async () => {
    for (const isa of isas) {
      const { ids, logits } = await run(model, { isa, exact: true }, given, expected.greedy_ids.length);
      expect(ids, isa).toEqual(expected.greedy_ids);
      const errors = expected.last_logits.map((logit, id) => Math.abs(logit - logits[id]));
      expect(Math.max(...errors), isa).toBeLessThanOrEqual(TOLERANCE);
    }
  });

  it("hangs on each of its files", async () => {
    for (const changed of given.media) {
      const media = given.media.map((item) =>
        item === changed ? { ...item, values: item.values.toReversed() } : item,
      );
      const { logits } = await run(model, { exact: true }, { ...given, media }, 1);
      const errors = expected.last_logits.map((logit, id) => Math.abs(logit - logits[id]));
      expect(Math.max(...errors), `at ${changed.position}`).toBeGreaterThan(10 * TOLERANCE);
    }
  });

  it.for([{ exact: true }, { quant: "int4" }])(
    "gives the same bits whatever the threads, and wherever a chunk ends: %j",
    async (precision) => {
      const flags = { ...precision, isa: isas[turn % isas.length] };
      const [{ position, layout }] = given.media;
      const whole = await run(model, flags, given);
      for (const schedule of [
        { threads: 2, chunk: position + (cells(layout) >> 1) },
        { threads: 3, chunk: 3 },
      ])
        expect(await run(model, { ...flags, ...schedule }, given), JSON.stringify(schedule)).toEqual(whole);
    },
  );

  it("keeps its towers when converted, and near the exact ones on the fast path", async () => {
    const out = mkdtempSync(join(scratch, "converted-"));
    cpSync(join(model.folder, "config.json"), join(out, "config.json"));
    await convert(model, out, { quant: "int8" });
    const converted = await run(openCheckpoint(families, out), {}, given);
    expect(converted).toEqual(await run(model, { quant: "int8" }, given));
    const exact = await run(model, { exact: true }, given);
    expect(exact.rows.length).toBeGreaterThan(0);
    // Rounding both factors to int8 costs a product about 1%, and a tiny tower is some ten products deep.
    expect(distance(converted.rows, exact.rows)).toBeLessThan(0.04);
    expect(distance((await run(model, {}, given)).rows, exact.rows)).toBeLessThan(0.002);
  });
});
