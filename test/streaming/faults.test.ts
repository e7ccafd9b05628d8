// Whatever the disk does, a turn ends in the bits of a model that is all in memory, or in an error that names the file.
// CI also runs this file under ThreadSanitizer. FAULT_RUNS makes the random part longer.
import { mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { keyedFields } from "../../launcher/engine/frames.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { copyOf, WEIGHTS } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import {
  type Answer,
  answerIn,
  type Flags,
  host,
  makeModel,
  randomIds,
  type Served,
  serve,
  submitFrame,
} from "../support/engines.ts";
import { ALWAYS, CAN_INJECT, compileFaults, FaultyDisk, FOREVER } from "./faulty-disk.ts";

const scratch = scratchFolder();
const underTsan = process.env.COLI_SANITIZE === "thread";
const RUNS = Number(process.env.FAULT_RUNS ?? 8);
// ThreadSanitizer doesn't see accesses of over 16 bytes.
const COMMON: Flags = { threads: 2, ...(underTsan && { isa: "portable" }) };
const TOKENS = 3;
const UNREADABLE = /Cannot read .*model\.safetensors: Input\/output error/;
const DEAD = { failures: FOREVER };

interface Turn {
  readonly prompt: number[];
  readonly answer: Answer;
}

/** Each prompt continues the last turn, so its logits vouch for that turn's decoding too. */
interface Subject {
  readonly model: Checkpoint;
  readonly flags: Flags;
  readonly turns: readonly [Turn, Turn, Turn];
  /** The history of these turns. */
  readonly usage: string;
}

async function subjectOf(model: Checkpoint, flags: Flags = {}): Promise<Subject> {
  const usage = join(mkdtempSync(join(scratch, "usage-")), "history");
  const turns: Turn[] = [];
  await serve(model, { ...COMMON, ...flags, usage }, async (served) => {
    for (const added of [9, 1, 5]) {
      const last = turns.at(-1);
      const prompt = [...(last?.prompt ?? []), ...(last?.answer.ids ?? []), ...randomIds(model, added, added)];
      turns.push({ prompt, answer: await served.answer(prompt, { maxTokens: TOKENS }) });
    }
  });
  return { model, flags, usage, turns: turns as [Turn, Turn, Turn] };
}

const inCopy = (subject: Subject): Subject => ({
  ...subject,
  model: { ...subject.model, folder: copyOf(subject.model.folder) },
});
const pinned = ({ usage }: Subject): Flags => ({ pin: "always", "pin-from": usage });

function serveOn<Result>(disk: FaultyDisk, subject: Subject, flags: Flags, use: (served: Served) => Promise<Result>) {
  for (const [name, value] of Object.entries(disk.env)) vi.stubEnv(name, value);
  return serve(subject.model, { ...COMMON, ...subject.flags, ...flags }, use);
}

/** The error, if there is one. `midway` is called between the first two tokens. */
async function attempt(served: Served, { prompt, answer }: Turn, midway?: () => void): Promise<string | undefined> {
  served.engine.send(submitFrame(prompt, { maxTokens: TOKENS, keys: midway ? ["step=1"] : [] }));
  const frames = [];
  for (let step = 0; ; step++) {
    frames.push(...(await served.until(/^(DONE|ERROR|WAIT) /)));
    if (served.last.fields[0] !== "WAIT") break;
    if (step === 0) midway?.();
    served.engine.send("ALLOW t 0", "");
  }
  const got = answerIn(frames);
  if (served.last.fields[0] === "DONE") return void expect(got).toEqual(answer);
  expect(got.ids).toEqual(answer.ids.slice(0, got.ids.length));
  expect(["", answer.logits]).toContain(got.logits);
  return served.last.fields.join(" ");
}

async function succeed(served: Served, ...turns: Turn[]): Promise<void> {
  for (const turn of turns) expect(await attempt(served, turn)).toBeUndefined();
}

const counter = (served: Served, name: string): number => Number(keyedFields(served.last)[name]);

describe.runIf(CAN_INJECT)("streaming from a faulty disk", () => {
  let plain: Subject;
  let subjects: Subject[];

  beforeAll(async () => {
    const [olmoe, stacked] = [join(host.oracles, "olmoe/plain"), join(host.oracles, "granitemoe/odd-sizes")];
    await compileFaults(scratch);
    plain = await subjectOf(await makeModel(scratch, olmoe));
    subjects = [
      plain,
      await subjectOf(plain.model, { quant: "int4" }),
      await subjectOf(await makeModel(scratch, olmoe, { format: "fp8" })),
      await subjectOf(await makeModel(scratch, stacked)),
    ];
    // An expert of several pieces, which readers share.
    if (process.env.FAULT_RUNS)
      subjects.push(
        await subjectOf(
          await makeModel(scratch, olmoe, { layers: 2, set: ["intermediate_size=9000", "num_experts=4"] }),
        ),
      );
  });

  describe.each<[string, Flags]>([
    ["on demand", { cap: 1, readers: "0" }],
    ["with readers and look-ahead", { cap: 2, readers: 3 }],
  ])("%s", (_, flags) => {
    it.for(["direct", "buffered"])("completes short and interrupted %s reads, from the header on", async (mode) => {
      const disk = new FaultyDisk(scratch, { shortened: 700, interrupted: 300 });
      await serveOn(disk, plain, { ...flags, [mode]: true }, (served) => succeed(served, ...plain.turns));
      expect(disk.count("injected")).toBeGreaterThan(100);
    });

    it("survives one EIO, wherever it falls in a turn", async () => {
      const disk = new FaultyDisk(scratch);
      await serveOn(disk, plain, { ...flags, buffered: true }, async (served) => {
        for (const [index, after] of [0, 1, 2, 7, 11, 20].entries()) {
          const turn = plain.turns[index % 2 ? 2 : 0];
          disk.set({ firstFailure: disk.count("reads") + after, failures: 1 });
          const error = await attempt(served, turn);
          if (flags.readers === "0") expect(error).toMatch(UNREADABLE);
          else expect(error, "a reader's failure is tried again").toBeUndefined();
        }
        disk.set({});
        await succeed(served, ...plain.turns);
      });
      expect(disk.count("injected")).toBeGreaterThan(3);
    });

    it("names the file while EIO lasts, in decode and in prefill, and then recovers", async () => {
      const disk = new FaultyDisk(scratch);
      await serveOn(disk, plain, flags, async (served) => {
        expect(await attempt(served, plain.turns[0], () => disk.set(DEAD))).toMatch(UNREADABLE);
        expect(await attempt(served, plain.turns[2])).toMatch(UNREADABLE);
        disk.set({});
        await succeed(served, ...plain.turns);
      });
    });

    it.for([
      ["at open", true],
      ["at the first read", true],
      ["later", false],
    ] as const)("reads buffered where O_DIRECT is refused %s", async ([when, fromStart]) => {
      const refusal = when === "at open" ? { noDirectOpen: 1 } : { noDirectRead: 1 };
      const disk = new FaultyDisk(scratch, fromStart ? refusal : {});
      await serveOn(disk, plain, { ...flags, direct: true }, async (served) => {
        expect(await attempt(served, plain.turns[0], () => disk.set(refusal))).toBeUndefined();
        await succeed(served, plain.turns[2]);
        if (fromStart) expect(counter(served, "bytes_read_direct")).toBe(0);
        expect(counter(served, "bytes_read_direct")).toBeLessThan(counter(served, "bytes_read"));
      });
    });

    it.for(["direct", "buffered"])(
      "says that a shard was truncated mid-turn, until it is restored: %s",
      async (mode) => {
        const subject = inCopy(plain);
        const shard = join(subject.model.folder, WEIGHTS);
        const bytes = readFileSync(shard);
        await serveOn(new FaultyDisk(scratch), subject, { ...flags, [mode]: true }, async (served) => {
          const cut = () => truncateSync(shard, Math.floor(bytes.length / 2) + 1);
          expect(await attempt(served, plain.turns[0], cut)).toContain(`${shard} is truncated`);
          expect(await attempt(served, plain.turns[2])).toContain(`${shard} is truncated`);
          writeFileSync(shard, bytes, { flag: "r+" });
          await succeed(served, ...plain.turns);
        });
      },
    );

    it.for(["fails", "is removed", "is truncated", "is overwritten"])(
      "falls back when a mirror %s mid-turn",
      async (fate) => {
        const mirror = copyOf(plain.model.folder);
        const shard = join(mirror, WEIGHTS);
        const disk = new FaultyDisk(scratch, {}, shard);
        // Measured weights could leave the mirror no read.
        disk.env.COLI_RUNNER += " COLI_DISK_WEIGHTS=1,1";
        const strike = (): void => {
          if (fate === "fails") disk.set(DEAD);
          if (fate === "is removed") rmSync(mirror, { recursive: true });
          if (fate === "is truncated") truncateSync(shard, 5000);
          if (fate === "is overwritten") writeFileSync(shard, readFileSync(shard).fill(0x55), { flag: "r+" });
        };
        await serveOn(disk, plain, { ...flags, mirror }, async (served) => {
          const atStart = disk.count("reads");
          expect(await attempt(served, plain.turns[0], strike)).toBeUndefined();
          await succeed(served, plain.turns[1], plain.turns[2]);
          expect(disk.count("reads")).toBeGreaterThan(atStart);
          expect(keyedFields(served.last)).toMatchObject({ drive_weights: "1,1", drive_failures: "0,1" });
        });
      },
    );

    it("gives an error when model and mirror both fail, and recovers", async () => {
      const disk = new FaultyDisk(scratch);
      await serveOn(disk, plain, { ...flags, mirror: copyOf(plain.model.folder) }, async (served) => {
        expect(await attempt(served, plain.turns[0], () => disk.set(DEAD))).toMatch(UNREADABLE);
        disk.set({});
        await succeed(served, ...plain.turns);
      });
    });

    it("fails to load, naming the file, if the pins can't be read", async () => {
      const roomy = { ...flags, cap: 4, buffered: true };
      const readsToLoad = (more: Flags, disk = new FaultyDisk(scratch)) =>
        serveOn(disk, plain, { ...roomy, ...more }, async () => disk.count("reads"));
      const [without, withPins] = [await readsToLoad({}), await readsToLoad(pinned(plain))];
      expect(withPins).toBeGreaterThan(without + 4);
      const disk = new FaultyDisk(scratch, { ...DEAD, firstFailure: withPins - 4 });
      await expect(readsToLoad(pinned(plain), disk)).rejects.toThrow(UNREADABLE);
    });
  });

  it("keeps the old history on a full disk, and saves the missed counts once there is room", async () => {
    const folder = mkdtempSync(join(scratch, "usage-"));
    const usage = join(folder, "history");
    const disk = new FaultyDisk(scratch, {}, `${usage}.partial`);
    await serveOn(disk, plain, { cap: 2, usage }, async (served) => {
      // The answer to a later frame shows that the turn's save is over.
      const saved = () => served.ask("STOP nobody").then(() => readFileSync(usage, "utf8"));
      await succeed(served, plain.turns[0]);
      const before = await saved();
      disk.set({ room: 0 });
      await succeed(served, plain.turns[1]);
      expect(await saved()).toBe(before);
      expect(disk.count("injected")).toBeGreaterThan(0);
      disk.set({});
      await succeed(served, plain.turns[2]);
    });
    expect(readdirSync(folder)).toEqual(["history"]);
    expect(readFileSync(usage, "utf8")).toBe(readFileSync(plain.usage, "utf8"));
  });

  it("is right or says why not, under random faults", async () => {
    const share = fc.constantFrom(0, 100, 500);
    const faults = fc.record({
      seed: fc.nat(),
      shortened: share,
      interrupted: share,
      slow: share,
      failing: fc.constantFrom(10, 100, 300, ALWAYS, 0),
      noDirectRead: fc.constantFrom(0, 0, 1),
    });
    const engine = fc.record({
      cap: fc.constantFrom(1, 2, 3, 5),
      readers: fc.constantFrom("0", "1", "4", "4"),
      pilot: fc.constantFrom("0", "2", "4"),
      chunk: fc.constantFrom(2, 64),
      buffered: fc.boolean(),
    });
    const extras = fc.record({ subject: fc.nat(), pins: fc.boolean(), mirrored: fc.boolean(), midTurn: fc.boolean() });
    const seen = { errors: 0, survived: 0 };
    const schedule = fc.array(faults, { minLength: 3, maxLength: 3 });
    const property = fc.asyncProperty(engine, extras, schedule, async (flags, extra, byTurn) => {
      const subject = subjects[extra.subject % subjects.length] as Subject;
      const mirror = extra.mirrored && copyOf(subject.model.folder);
      const pins = extra.pins && { ...pinned(subject), repin: 1 };
      const disk = new FaultyDisk(scratch);
      await serveOn(disk, subject, { ...flags, ...pins, mirror }, async (served) => {
        for (const [index, turn] of subject.turns.entries()) {
          const [strike, before] = [() => disk.set(byTurn[index] ?? {}), disk.count("injected")];
          if (!extra.midTurn) strike();
          const error = await attempt(served, turn, extra.midTurn ? strike : undefined);
          seen.survived += Number(!error && disk.count("injected") > before);
          if (!error) continue;
          seen.errors++;
          expect(error).toMatch(UNREADABLE);
          disk.set({});
          await succeed(served, turn);
        }
      });
      if (mirror) rmSync(mirror, { recursive: true });
    });
    await fc.assert(property, { seed: 7, numRuns: RUNS, unbiased: true, endOnFailure: true });
    expect(seen.errors).toBeGreaterThan(0);
    expect(seen.survived).toBeGreaterThan(0);
  });
});
