import {
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statfsSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { Destination } from "../../launcher/convert/destination.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { readHeader } from "../../launcher/model/stored-formats.ts";
import { copyOf, WEIGHTS } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, host, makeModel } from "../support/engines.ts";
import { contentsOf, convertTo, newPath, quickHost, SHARD_SIZE, spoilAfter, UNFINISHED } from "./conversions.ts";
import { CAN_INJECT, compileFaults, type Faults, FaultyDisk, FOREVER, INSTEAD } from "./faulty-disk.ts";

vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  return { ...fs, statfsSync: vi.fn(fs.statfsSync) };
});
vi.spyOn(process.stderr, "write").mockReturnValue(true);

const scratch = scratchFolder();
const open = (folder: string) => openCheckpoint(families, folder);
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const whole = await convertTo(model, newPath(scratch));
const expected = contentsOf(whole);
const shardsIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".safetensors"))
    .sort();
const bytesIn = (folder: string, names = readdirSync(folder)) =>
  names.reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
const streamBytes = bytesIn(whole, [...shardsIn(whole), `${WEIGHTS}.index.json`]);

describe("shards", () => {
  it.for([
    ["olmoe/plain", "bf16"],
    ["olmoe/odd-sizes", "bf16"],
    ["olmoe/plain", "fp8"],
  ] as const)("of %s in %s keep experts together and in line, and run like one file", async ([name, format]) => {
    const source = await makeModel(scratch, join(host.oracles, name), { format });
    const [single, split] = [
      await convertTo(source, newPath(scratch), { shardSize: 4 }),
      await convertTo(source, newPath(scratch)),
    ];
    expect(readdirSync(single).sort()).toEqual(["config.json", WEIGHTS]);
    expect(shardsIn(split).length).toBeGreaterThan(2);
    expect(await answer(open(split), { cap: 2 }, [1, 2, 3])).toEqual(await answer(open(single), {}, [1, 2, 3]));

    const homes: Record<string, string> = {};
    const expertsEnd = new Map<string, string>();
    for (const shard of shardsIn(split)) {
      expect(Number(readFileSync(join(split, shard)).readBigUInt64LE()) % 4096).toBe(4096 - 8);
      const { __metadata__, ...tensors } = readHeader(join(split, shard));
      expect(__metadata__).toEqual({ "coli.format": "1" });
      let end = 0;
      for (const [tensor, entry] of Object.entries(tensors)) {
        const [from, to] = (entry as unknown as { data_offsets: [number, number] }).data_offsets;
        expect(from, "no gap").toBe(end);
        if (tensor.includes("#")) expect(from % 64).toBe(0);
        const expert = /.*experts\.\d+\./.exec(tensor)?.[0];
        if (expert && expertsEnd.has(expert)) expect(expertsEnd.get(expert)).toBe(`${shard} ${from}`);
        if (expert) expertsEnd.set(expert, `${shard} ${to}`);
        homes[tensor] = shard;
        end = to;
      }
      if (Object.keys(tensors).length > 1) expect(end).toBeLessThanOrEqual(Math.ceil(SHARD_SIZE * 1e9));
    }
    expect(expertsEnd.size).toBeGreaterThan(8);
    expect(JSON.parse(readFileSync(join(split, `${WEIGHTS}.index.json`), "utf8")).weight_map).toEqual(homes);
  });
});

it("refuses an --out inside the source, through links too, and leaves the source alone", async () => {
  const before = contentsOf(model.folder);
  const link = newPath(scratch);
  symlinkSync(model.folder, link, "junction");
  for (const out of [join(model.folder, "int8"), join(link, "a/b")])
    await expect(convertTo(model, out)).rejects.toThrow("one inside the other");
  await expect(convertTo(open(link), join(model.folder, "int8"))).rejects.toThrow("one inside the other");
  const split = { ...open(whole), drives: { ...model.drives, dirs: [link] } };
  await expect(convertTo(split, join(model.folder, "int8"))).rejects.toThrow("one inside the other");
  await expect(convertTo(model, link, { restart: true })).rejects.toThrow("already exists");
  expect(contentsOf(model.folder)).toEqual(before);
});

it("lets one of two conversions to a folder win", async () => {
  const out = newPath(scratch);
  const results = await Promise.allSettled([
    convertTo(model, out),
    convertTo(model, out, { quant: "int4", restart: true }),
  ]);
  expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  const winner =
    results[0].status === "fulfilled" ? whole : await convertTo(model, newPath(scratch), { quant: "int4" });
  expect(contentsOf(out)).toEqual(contentsOf(winner));
});

it("finishes when it was stopped among the last renames", async () => {
  const out = newPath(scratch);
  const [first] = shardsIn(whole) as [string];
  vi.spyOn(Destination.prototype, "publish").mockRejectedValueOnce(new Error("stopped"));
  await expect(convertTo(model, out)).rejects.toThrow("stopped");
  renameSync(join(out, UNFINISHED, first), join(out, first));
  expect(contentsOf(await convertTo(model, out))).toEqual(expected);
});

describe.runIf(CAN_INJECT)("an interrupted conversion", () => {
  beforeAll(() => compileFaults(scratch));

  async function onDisk<Result>(disk: FaultyDisk, work: () => Promise<Result>): Promise<Result> {
    for (const [name, value] of Object.entries(disk.env)) vi.stubEnv(name, value);
    return work().finally(vi.unstubAllEnvs);
  }

  async function interrupted(faults: Faults, message: RegExp, source = model, out = newPath(scratch)) {
    const disk = new FaultyDisk(scratch, faults);
    await expect(onDisk(disk, () => convertTo(source, out))).rejects.toThrow(message);
    expect(readdirSync(out)).toEqual([UNFINISHED]);
    return { out, synced: disk.count("synced") };
  }

  const FULL = /Cannot write .*safetensors.*: No space left on device\. The same command resumes/;
  const half = Math.floor(streamBytes / 2);
  const halfDone = (source = model) => interrupted({ room: half }, FULL, source);

  /** Answers how many bytes that took. */
  async function finish(out: string): Promise<number> {
    const disk = new FaultyDisk(scratch);
    expect(contentsOf(await onDisk(disk, () => convertTo(model, out)))).toEqual(expected);
    return disk.count("written");
  }

  it.for<[string, Faults, RegExp]>([
    ["a disk that is full at once", { room: 0 }, FULL],
    ["a disk that fills", { room: half }, FULL],
    ["a disk that fills in the index", { room: streamBytes - 9 }, FULL],
    ["a killed engine", { room: half, instead: INSTEAD.killEngine }, /SIGKILL.*resumes/],
    ["a failed flush", { failingSync: half }, /Cannot write .*: Input\/output error/],
    ["an unreadable source", { firstFailure: 40, failures: FOREVER }, /Cannot read .*: Input\/output error/],
  ])("resumes from what was flushed, after %s", async ([, faults, message]) => {
    const { out, synced } = await interrupted(faults, message);
    spoilAfter(out, synced);
    expect(await finish(out)).toBe(streamBytes - synced);
  });

  it("resumes inside a shard that was cut or deleted, and after several stops", async () => {
    const { out } = await halfDone();
    const [first, second] = shardsIn(whole) as [string, string];
    rmSync(join(out, UNFINISHED, second));
    await interrupted({ room: half }, FULL, model, out);
    truncateSync(join(out, UNFINISHED, second), 10_001);
    expect(await finish(out)).toBe(streamBytes - bytesIn(whole, [first]) - 10_001);
  });

  it("needs free disk only for the rest", async () => {
    const freeNext = (bavail: number) =>
      vi.mocked(statfsSync).mockReturnValueOnce({ ...statfsSync(scratch), bavail, bsize: 1 });
    const fresh = newPath(scratch);
    freeNext(bytesIn(whole) - 1);
    await expect(convertTo(model, fresh)).rejects.toThrow(/needs .* but its disk has .* free/);
    expect(existsSync(fresh)).toBe(false);

    const { out, synced } = await halfDone();
    freeNext(bytesIn(whole) - synced - 1);
    await expect(convertTo(model, out)).rejects.toThrow(/needs .* but its disk has .* free/);
    freeNext(bytesIn(whole) - synced);
    expect(await finish(out)).toBe(streamBytes - synced);
  });

  it("is refused, and kept, when the job is another one; --restart discards it", async () => {
    const source = open(copyOf(model.folder));
    const weights = join(source.folder, WEIGHTS);
    utimesSync(weights, 1, 1);
    const { out } = await halfDone(source);
    const before = contentsOf(join(out, UNFINISHED));
    await expect(convertTo(source, out, { quant: "int4" })).rejects.toThrow(/begun with --quant int8\. Pass --restart/);
    await expect(convertTo(source, out, { shardSize: 1 })).rejects.toThrow("begun with --shard-size 0.00005");
    await expect(convertTo(source, out, {}, { ...quickHost, version: "9.9.9" })).rejects.toThrow("this is 9.9.9");
    utimesSync(weights, 2, 2);
    await expect(convertTo(source, out)).rejects.toThrow(`${WEIGHTS} has changed`);
    writeFileSync(weights, readFileSync(weights).fill(0, statSync(weights).size - 2));
    utimesSync(weights, 1, 1);
    await expect(convertTo(source, out)).rejects.toThrow(`${WEIGHTS} has changed`);
    expect(contentsOf(join(out, UNFINISHED))).toEqual(before);

    truncateSync(join(out, UNFINISHED, ".journal.json"), 20);
    await expect(convertTo(model, out)).rejects.toThrow("its journal is damaged");
    expect(contentsOf(await convertTo(model, out, { restart: true }))).toEqual(expected);
  });
});

it("gives no model if the source changes meanwhile", async () => {
  const [source, out] = [open(copyOf(model.folder)), newPath(scratch)];
  vi.spyOn(Destination.prototype, "copyIn").mockImplementationOnce(async () =>
    utimesSync(join(source.folder, WEIGHTS), 1, 1),
  );
  await expect(convertTo(source, out)).rejects.toThrow(`${WEIGHTS} changed during the conversion`);
  expect(readdirSync(out)).toEqual([UNFINISHED]);
});
