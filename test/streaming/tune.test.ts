import { existsSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import type { Settings } from "../../launcher/settings.ts";
import { profileOf, type Tuned, withTuning } from "../../launcher/streaming/tune-profile.ts";
import { search } from "../../launcher/streaming/tune-search.ts";
import { withConfig } from "../support/checkpoints.ts";
import { coli, json, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));

describe("the search", () => {
  const choices = [
    { knob: "threads", values: [1, 3] },
    { knob: "pilot", values: [false] },
  ] as const;
  const best = async (rate: (values: Tuned, seed: number) => number, minGain = 0.03, repeats = 3) =>
    (await search(choices, async (...args) => ({ rate: rate(...args), ids: [args[1]] }), { repeats, minGain })).best;

  it("keeps what gains enough, though the machine drifts, and builds on it", async () => {
    const rate = ({ threads, pilot }: Tuned, seed: number) =>
      10 ** seed * (threads === 3 ? (pilot === false ? 1.53 : 1.5) : threads ? 1.2 : 1);
    expect(await best(rate)).toEqual({ threads: 3 });
    expect(await best(rate, 0.01)).toEqual({ threads: 3, pilot: false });
  });

  it("is not moved by one lucky round", async () => {
    expect(await best(({ threads }, seed) => (threads ? (seed === 1 ? 9 : 0.9) : 1), 0.03, 2)).toEqual({});
  });

  it("rotates who goes first, and stops if a reply changes", async () => {
    const order: unknown[] = [];
    await best(({ threads }) => order.push(threads) && 1);
    expect(order.slice(0, 6)).toEqual([undefined, 1, 3, 1, 3, undefined]);
    const fickle = async ({ threads = 0 }: Tuned) => ({ rate: 1, ids: [threads] });
    await expect(search(choices, fickle, { repeats: 1, minGain: 0 })).rejects.toThrow("changed with --threads 1");
  });
});

describe("a profile", () => {
  let env: Record<string, string>;
  let said: string;
  beforeEach(() => {
    env = { COLI_CACHE_DIR: mkdtempSync(join(scratch, "cache-")) };
    vi.stubEnv("COLI_CACHE_DIR", env.COLI_CACHE_DIR);
    profileOf(model, {}).write({ resident: { threads: 3 }, "2 to 3 slots": { threads: 5, readers: 2, pilot: false } });
    said = "";
    vi.spyOn(process.stderr, "write").mockImplementation((text) => {
      said += text;
      return true;
    });
  });
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });
  const tuned = (settings: Settings, checkpoint = model) => withTuning(checkpoint, settings, false);

  it("fills only what the user left open, for its own budget, model and machine", () => {
    expect(tuned({ cap: 3, threads: 1 })).toEqual({ cap: 3, threads: 1, readers: 2, pilot: false });
    expect(said).toContain("Using --readers 2 --pilot off");
    expect(tuned({ cap: 2, pipe: false })).toEqual({ cap: 2, pipe: false, threads: 5 });
    expect(tuned({ cap: 2, pilotK: 1 }).pilot).toBeUndefined();
    const other = openCheckpoint(families, withConfig(model.folder, { rope_theta: 5 }));
    for (const settings of [tuned({ cap: 4 }), tuned({ quant: "int8" }), tuned({}, other)])
      expect(settings.threads).toBeUndefined();
    vi.stubEnv("COLI_ISA", "portable");
    expect(tuned({})).toEqual({});
  });

  it.each([
    ["damaged", (text: string) => text.slice(0, 40)],
    ["damaged", () => "null"],
    ["damaged", (text: string) => text.replace('"threads": 3', '"topk": 1')],
    ["a newer coli", (text: string) => text.replace('"version": 1', '"version": 2')],
    ["another model", (text: string) => text.replace('"olmoe"', '"other"')],
  ])("is left out, with a remark that says %s", (cause, change) => {
    const { path } = profileOf(model, {});
    writeFileSync(path, change(readFileSync(path, "utf8")));
    expect(tuned({})).toEqual({});
    expect(said).toContain(cause);
  });

  it("that can't be saved stops nothing", () => {
    vi.stubEnv("COLI_CACHE_DIR", join(model.folder, "config.json"));
    expect(profileOf(model, {}).write({})).toBe(false);
    expect(said).toContain("Set COLI_CACHE_DIR");
  });

  it("is written by `coli tune`, which leaves the model's folder alone, and reaches `coli run`", async () => {
    const before = readdirSync(model.folder);
    const flags = ["--model", model.folder, "--cap", 2, "--json"];
    const words = ["tune", ...flags, "--tokens", 2, "--repeats", 1, "--min-gain", 1];
    const result = await json(coli(words, { env: { ...env, OMP_NUM_THREADS: "1" } }));
    const tried = result.trials.map(({ setting }: { setting: string }) => setting);
    expect([...new Set(tried)]).toEqual(["readers", "pilot", "direct"]);
    expect(existsSync(result.profile)).toBe(true);
    expect(profileOf(model, {}).read()).toEqual({ resident: { threads: 3 }, "2 to 3 slots": result.settings });
    expect(readdirSync(model.folder)).toEqual(before);

    const run = (...more: string[]) => json(coli(["run", ...flags, "--ids", 1, "--max-tokens", 1, ...more], { env }));
    const [using, ignoring] = await Promise.all([run(), run("--no-tune-profile")]);
    expect(using.stats.threads).toBe(5);
    expect(ignoring.stats.threads).not.toBe(5);
  });
});
