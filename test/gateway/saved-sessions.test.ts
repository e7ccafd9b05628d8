import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it, vi } from "vitest";
import { readSession, UnusableFile, writeSession } from "../../gateway/scheduler/session-file.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { COPIES_IN_TRANSIT, snapshotBytes } from "../../launcher/model/serving.ts";
import type { Settings } from "../../launcher/settings.ts";
import { scratchFolder } from "../support/commands.ts";
import { randomIds } from "../support/engines.ts";
import { alone, answerOf, logging, modelOf, serving } from "../support/services.ts";

const scratch = scratchFolder();
const NAME = ".coli_session.0";
let model: Checkpoint;
beforeAll(async () => {
  model = await modelOf(scratch, "qwen36");
});

const newFolder = () => mkdtempSync(join(scratch, "kept-"));
const first = () => ({ prompt: [...randomIds(model, 40), 1, 1], maxTokens: 6, stableLength: 40 });
const forked = () => ({ prompt: [...randomIds(model, 40), 2, 3, 4], maxTokens: 6 });

/** One server's life, with one job. */
async function once(settings: Settings, job = first(), checkpoint = model) {
  const { result, said } = await logging(() =>
    serving(checkpoint, { kvSave: true, ...settings }, (service) => answerOf(service, job)),
  );
  return { ...result, said };
}

it("keeps a conversation and its fork over a restart, for its owner only, and leaves Colibrì's file alone", async () => {
  const [path, theirs] = [join(model.folder, NAME), join(model.folder, ".coli_kv")];
  writeFileSync(theirs, "COLIKV1\0");
  await once({ kvSave: false });
  expect(existsSync(path)).toBe(false);

  const { ids } = await once({});
  const saved = readFileSync(path);
  if (process.platform !== "win32") expect(statSync(path).mode & 0o777).toBe(0o600);
  const next = { ...first(), prompt: [...first().prompt, ...ids, 7] };
  const [goneOn, fork] = await alone(model, [next, forked()]);
  expect(await once({ kvSave: false }, next)).toMatchObject({ reused: 0 });
  expect(await once({}, next)).toMatchObject({ ids: goneOn?.ids, reused: 47, said: "" });
  writeFileSync(path, saved);
  expect(await once({}, { ...first(), ...forked() })).toMatchObject({ ids: fork?.ids, reused: 40, said: "" });
  expect(readFileSync(theirs, "latin1")).toBe("COLIKV1\0");
});

it("saves when idle, so that a conversation outlives its engine", async () => {
  const kvDir = join(newFolder(), "not yet");
  await logging(() =>
    serving(model, { kvSave: true, kvDir }, async (service) => {
      await answerOf(service, first());
      await vi.waitFor(() => expect(readdirSync(kvDir)).toEqual([NAME]), 60_000);
      process.kill(service.status().engine.pid as number, "SIGKILL");
      await vi.waitFor(() => expect(service.status().restarts).toBe(1), 60_000);
      expect((await answerOf(service, forked())).reused).toBe(40);
    }),
  );
});

it("lets no idle save push out the snapshot that the next turn needs", async () => {
  const job = first();
  const snapshotGb =
    ((COPIES_IN_TRANSIT + 0.2) * snapshotBytes(model.inventory.states, job.prompt.length + job.maxTokens)) / 1e9;
  const kvDir = newFolder();
  await serving(model, { kvSave: true, kvDir, snapshotGb }, async (service) => {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
    try {
      await answerOf(service, job);
      await vi.advanceTimersByTimeAsync(60_000);
    } finally {
      vi.useRealTimers();
    }
    expect((await answerOf(service, { ...job, maxTokens: 1 })).reused).toBe(40);
  });
  expect(readdirSync(kvDir)).toEqual([NAME]);
});

it("says what is wrong with a file or folder, and answers all the same", async () => {
  const kvDir = newFolder();
  const path = join(kvDir, NAME);
  const { ids } = await once({ kvDir });
  const good = readFileSync(path);
  const expectIgnored = (answer: unknown, cause: RegExp) =>
    expect(answer).toMatchObject({ ids, reused: 0, said: expect.stringMatching(cause) });

  writeFileSync(path, good.subarray(0, -1));
  expectIgnored(await once({ kvDir }), /Ignoring .*damaged/);
  expect(readFileSync(path).equals(good)).toBe(true);

  const newer = Buffer.from(good).fill(2, 8, 9);
  writeFileSync(path, newer);
  expectIgnored(await once({ kvDir }), /a newer coli/);
  expect(readFileSync(path).equals(newer)).toBe(true);

  writeFileSync(path, good);
  expect((await once({ kvDir }, first(), await modelOf(scratch, "qwen36", 1))).said).toMatch(/another model/);
  expectIgnored(await once({ kvDir: join(path, "under a file") }), /^Cannot save conversations.*--kv-dir.*\n$/);

  const [stale, fresh] = ["a", "b"].map((name) => `${path}.${name}.partial`) as [string, string];
  for (const partial of [stale, fresh]) writeFileSync(partial, "");
  utimesSync(stale, 1, 1);
  writeFileSync(path, good);
  expect((await once({ kvDir, ctx: 32 }, { ...first(), prompt: [1] })).said).toMatch(/Ignoring .*--ctx/);
  expect([stale, fresh].map(existsSync)).toEqual([false, true]);
});

const session = (fill: number, bytes: number) => ({
  stem: 1,
  state: { tokens: Int32Array.of(fill, 2), bytes: new Uint8Array(bytes).fill(fill) },
  fork: { tokens: Int32Array.of(fill), bytes: new Uint8Array(3) },
});

it("refuses a file with any byte changed, or cut anywhere", async () => {
  const path = join(newFolder(), NAME);
  await writeSession(path, "model", session(1, 5));
  expect(await readSession(path, "model")).toEqual(session(1, 5));
  const good = readFileSync(path);
  for (let at = 0; at < good.length; at++) {
    writeFileSync(`${path}${at}`, Buffer.from(good).fill(good.readUInt8(at) ^ 0x80, at, at + 1));
    await expect(readSession(`${path}${at}`, "model"), `byte ${at}`).rejects.toThrow(UnusableFile);
    truncateSync(path, good.length - 1 - at);
    await expect(readSession(path, "model"), `${at + 1} short`).rejects.toThrow(UnusableFile);
  }
});

it("leaves one writer's whole file when several write at once or give up", async () => {
  const folder = newFolder();
  const path = join(folder, NAME);
  let pieces = 0;
  const writes = [1, 2].map((fill) => writeSession(path, "model", session(fill, 3e6)));
  writes.push(writeSession(path, "model", session(3, 3e6), () => pieces++ < 3));
  expect(await Promise.all(writes)).toEqual([true, true, false]);
  expect([1, 2]).toContain((await readSession(path, "model")).state.tokens[0]);
  expect(readdirSync(folder)).toEqual([NAME]);
});
