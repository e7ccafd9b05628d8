import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Host } from "../../launcher/host.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { forecast } from "../../launcher/streaming/forecast.ts";
import { readerCount } from "../../launcher/streaming/pipeline-settings.ts";
import { probeDisk } from "../../launcher/streaming/probes.ts";
import * as saved from "../../launcher/streaming/saved.ts";
import { driveOf, Saved } from "../../launcher/streaming/saved.ts";
import { hitRate, tokenTime } from "../../launcher/streaming/token-time.ts";
import { copyOf, WEIGHTS } from "../support/checkpoints.ts";
import { coli, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const model = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
const unbuilt: Host = { ...host, readyEngine: () => undefined, engine: () => Promise.reject(new Error("it built")) };
const experts = planModel(model, {}, false).experts_per_layer;
afterEach(() => vi.unstubAllEnvs());

function newCache(rates: { memory?: number; drive?: number } = {}) {
  const folder = mkdtempSync(join(scratch, "cache-"));
  vi.stubEnv("COLI_CACHE_DIR", folder);
  const drive = { kind: "drive", drive: driveOf(scratch), readers: readerCount({}) };
  if (rates.memory) new Saved({ kind: "memory" }, z.number()).write(rates.memory);
  if (rates.drive) new Saved(drive, z.number()).write(rates.drive);
  return folder;
}

const predict = (settings: Settings, checkpoint = model, on = unbuilt, again = false) =>
  forecast(on, checkpoint, planModel(checkpoint, settings, false), settings, again);

describe("the disk probe", async () => {
  const engine = await host.engine(model.family);

  it.each([1, 4096, 300_001])("reads a file of %i bytes", async (bytes) => {
    const file = join(scratch, `file ${bytes}`);
    writeFileSync(file, Buffer.alloc(bytes, 1));
    expect((await probeDisk(engine, file, { readers: 3, block: 5000, ms: 1 })).bytes_per_s).toBeGreaterThan(0);
  });

  it("names a file that is missing or empty", async () => {
    const file = join(scratch, "empty");
    await expect(probeDisk(engine, file)).rejects.toThrow(`Cannot open ${file}`);
    writeFileSync(file, "");
    await expect(probeDisk(engine, file)).rejects.toThrow(`${file} is empty`);
  });
});

describe("a token's time", () => {
  // At 80% of this rate, a byte takes a second.
  const layer = { denseBytes: 10, active: 4, hitRate: 0.5, expertBytes: 2, storedBytes: 8 };
  const time = (overlap: "none" | "experts" | "layer", diskRate: number) =>
    tokenTime({ otherBytes: 5, layers: [layer, layer] }, overlap, 1.25, diskRate);

  it("hides reads behind the experts, and with look-ahead behind attention from the second layer on", () => {
    expect(time("none", 0.5)).toEqual({ compute_s: 5 + 2 * 18, read_s: 2 * 32, token_s: 41 + 64 });
    expect(time("experts", 0.5).token_s).toBe(5 + 2 * (10 + 32 + 2));
    expect(time("layer", 0.5).token_s).toBe(5 + (10 + 32 + 2) + 32);
    expect(time("experts", 100).token_s).toBe(41);
  });

  it("trusts a long history more than a short one", () => {
    expect(hitRate(32, 8)).toBeCloseTo(0.47);
    expect([hitRate(4, 1, [0, 1, 0, 0]), hitRate(4, 1, [0, 96, 0, 0])]).toEqual([hitRate(4, 1), 0.97]);
  });
});

describe("the forecast", () => {
  it("divides the model between the tiers, with experts on disk as they are stored", async () => {
    newCache();
    const settings = { cap: 2, quant: "int8" } as const;
    const { tiers } = await predict(settings);
    expect(Object.values(tiers.ram).reduce((a, b) => a + b)).toBe(planModel(model, settings, false).ram_bytes);
    expect(tiers.disk.experts).toBe(planModel(model, {}, false).expert_bytes * (1 - 2 / experts));
  });

  it("says what it could not measure, and builds and saves nothing", async () => {
    const cache = newCache();
    const bare = copyOf(model.folder);
    rmSync(join(bare, WEIGHTS));
    expect((await predict({ cap: 2 }, openCheckpoint(families, bare))).speed).toMatchObject({
      decode_tps: null,
      memory: { bytes_per_s: null, remark: expect.stringContaining("no engine") },
      drives: [{ bytes_per_s: null, remark: expect.stringContaining("no weights") }],
    });
    expect(readdirSync(cache)).toEqual([]);
  });

  it("uses saved rates without an engine", async () => {
    newCache({ memory: 1e9, drive: 1e6 });
    const plan = planModel(model, {}, false);
    expect((await predict({})).speed.decode_tps).toBeCloseTo(0.8e9 / plan.token_bytes);
    const { speed } = await predict({ cap: 2 }, model, unbuilt, true);
    const active = model.inventory.expertLayers[0]?.active as number;
    expect(speed.read_bytes).toBeCloseTo(plan.expert_bytes * (active / experts) * (1 - hitRate(experts, 2)), -1);
    expect(speed.read_s).toBeCloseTo(speed.read_bytes / 1e6);
    expect(speed.memory).toMatchObject({ source: "saved", remark: expect.stringContaining("no engine") });
  });

  it("takes the hit rate from the model's history, unless that is off or another model's", async () => {
    newCache({ memory: 1e9, drive: 1e6 });
    const used = openCheckpoint(families, copyOf(model.folder));
    const { layers } = used.inventory;
    const history = join(used.folder, ".coli_usage");
    const counts = Array.from({ length: layers }, (_, layer) => `${layer} 1 ${100 - experts}\n`).join("");
    writeFileSync(history, `-1 ${layers} ${experts}\n${counts}`);
    const [learnt, even] = [await predict({ cap: 2 }, used), await predict({ cap: 2, usage: false }, used)];
    expect(learnt.speed.hit_rate).toBeCloseTo((102 - experts) / 100);
    expect(learnt.speed.decode_tps).toBeGreaterThan(Number(even.speed.decode_tps));
    writeFileSync(history, `-1 ${layers + 1} ${experts}\n${counts}`);
    expect((await predict({ cap: 2 }, used)).speed).toMatchObject({
      hit_rate: expect.closeTo(hitRate(experts, 2)),
      history: null,
    });
  });

  it("counts a drive once, whatever folders it has, and adds another's rate", async () => {
    newCache({ memory: 1e9, drive: 1e6 });
    const mirror = copyOf(model.folder);
    const mirrored = openCheckpoint(families, model.folder, { dirs: [], mirrors: [mirror], weights: [] });
    const alone = (await predict({ cap: 2 })).speed;
    expect((await predict({ cap: 2 }, mirrored)).speed.read_s).toBe(alone.read_s);
    new Saved({ kind: "drive", drive: "second", readers: readerCount({}) }, z.number()).write(3e6);
    const first = driveOf(scratch);
    const spy = vi.spyOn(saved, "driveOf").mockImplementation((path) => (path.startsWith(mirror) ? "second" : first));
    expect((await predict({ cap: 2 }, mirrored)).speed.read_s).toBeCloseTo(Number(alone.read_s) / 4, 6);
    spy.mockRestore();
  });

  it("measures once, keeps no rate of a small file, and shows it all", async () => {
    const cache = newCache();
    expect((await predict({ cap: 2 }, model, host)).speed).toMatchObject({
      memory: { source: "measured" },
      drives: [{ source: "measured" }],
    });
    const kept = readdirSync(cache);
    expect(kept).toEqual([expect.stringMatching(/^memory-/)]);
    const written = statSync(join(cache, String(kept[0]))).mtimeMs;
    const { stdout } = await coli(["plan", "--model", model.folder, "--cap", 2], { env: { COLI_CACHE_DIR: cache } });
    expect(stdout).toMatch(/Expert cache .*: 2 of[\s\S]*On disk[\s\S]*about [\d,.]+ tokens\/s[\s\S]*measured earlier/);
    expect(statSync(join(cache, String(kept[0]))).mtimeMs).toBe(written);
  });
});
