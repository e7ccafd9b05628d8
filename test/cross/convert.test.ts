// `coli convert` as a process that is killed or has to wait, and on a head of several bands.
import { mkdirSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { engineFlags } from "../../launcher/engine/client.ts";
import { EngineProcess } from "../../launcher/engine/process.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { contentsOf, convertTo, newPath, SHARD_SIZE, UNFINISHED } from "../streaming/conversions.ts";
import { CAN_INJECT, compileFaults, FaultyDisk, INSTEAD } from "../streaming/faulty-disk.ts";
import { coli, refusal, scratchFolder } from "../support/commands.ts";
import { answer, host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const oracleCase = join(host.oracles, "olmoe/plain");
const model = await makeModel(scratch, oracleCase);
const expected = contentsOf(await convertTo(model, newPath(scratch)));
const command = (out: string) => [
  "convert",
  "--model",
  model.folder,
  "--out",
  out,
  "--quant",
  "int8",
  "--shard-size",
  SHARD_SIZE,
];

describe.runIf(CAN_INJECT)("the command resumes", () => {
  beforeAll(() => compileFaults(scratch));

  it.for(["killLauncher", "interrupt"] as const)("after %s", async (name) => {
    const out = newPath(scratch);
    const { env } = new FaultyDisk(scratch, { room: 300_000, instead: INSTEAD[name] });
    expect((await coli(command(out), { env })).status).not.toBe(0);
    expect(readdirSync(out)).toEqual([UNFINISHED]);
    const { status, stderr } = await coli(command(out));
    expect(status, stderr).toBe(0);
    expect(stderr).toMatch(/Converting: 100%/);
    expect(contentsOf(out)).toEqual(expected);
  });
});

it("is refused while another conversion has the folder, even with --restart", async () => {
  const out = newPath(scratch);
  mkdirSync(join(out, UNFINISHED), { recursive: true });
  const flags = engineFlags({ model: model.folder, quant: "int8", out: join(out, UNFINISHED) });
  const other = new EngineProcess(await host.engine(model.family), ["convert", ...flags]);
  await other.expect();
  expect(await refusal(coli([...command(out), "--restart"]))).toContain("Another conversion is writing");
  await other.kill();
  expect(contentsOf(await convertTo(model, out))).toEqual(expected);
});

it("quantises a large head in bands", async () => {
  const large = await makeModel(scratch, oracleCase, { set: ["vocab_size=600003"] });
  const out = await convertTo(large, newPath(scratch), { shardSize: 4, threads: 2 });
  expect(await answer(openCheckpoint(families, out), {}, [1, 600_002])).toEqual(
    await answer(large, { quant: "int8" }, [1, 600_002]),
  );

  const flags = engineFlags({ model: large.folder, quant: "int8", threads: 2, out: mkdtempSync(`${out}-`) });
  const engine = new EngineProcess(await host.engine(model.family), ["convert", ...flags]);
  engine.send("START 0");
  const total = Number((await engine.expect()).fields[2]);
  await engine.expect();
  for (let written = 0; written < total; ) {
    const position = Number((await engine.expect()).fields[1]);
    expect(position - written).toBeLessThan(17 << 20);
    written = position;
  }
  await engine.close();
});
