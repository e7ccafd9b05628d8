// The launcher's side of back ends, on made-up devices. test/cross has the tests that compute on one.
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { devicesOf, type Gpu, requireCompiledIn, selectGpus, usableBytes } from "../../launcher/backends/devices.ts";
import { gpuRemarks } from "../../launcher/backends/gpu-plan.ts";
import { serveFlags } from "../../launcher/engine/client.ts";
import { engineRunner } from "../../launcher/engine/process.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel, uncachedBytes } from "../../launcher/model/plan.ts";
import { LOAD_SETTINGS, type Settings, withSettings } from "../../launcher/settings.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { coli, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const GB = 1e9;
/** OLMoE-1B-7B: 0.95 GB of dense weights, and 1024 experts of 12.6 MB. */
const CONFIG = {
  model_type: "olmoe",
  dtype: "bfloat16",
  hidden_size: 2048,
  intermediate_size: 1024,
  num_hidden_layers: 16,
  num_attention_heads: 16,
  num_key_value_heads: 16,
  num_experts: 64,
  num_experts_per_tok: 8,
  vocab_size: 50304,
  max_position_embeddings: 4096,
  rms_norm_eps: 1e-5,
};
let large: Checkpoint;
let tiny: Checkpoint;
beforeAll(async () => {
  tiny = await makeModel(scratch, casesOf(host.oracles, "olmoe")[0] as string);
  writeFileSync(join(scratch, "config.json"), JSON.stringify(CONFIG));
  large = openCheckpoint(families, scratch);
  await host.engine(tiny.family);
});

function gpu(gigabytes: number, more: Partial<Gpu> = {}): Gpu {
  const bytes = gigabytes * GB;
  return { index: 0, name: "X", kind: "discrete", bytes, free_bytes: bytes, unified: false, obstacle: null, ...more };
}

function planOn(gpus: Gpu[], settings: Settings = {}) {
  const plan = planModel({ ...large, gpus }, { backend: "vulkan", ram: 32, ...settings }, false);
  return { ...plan, gpu: plan.gpu as NonNullable<typeof plan.gpu> };
}

describe("the settings", () => {
  afterEach(() => vi.unstubAllEnvs());
  function parse(words: string, env: Record<string, string> = {}): Settings {
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    const command = withSettings(new Command().exitOverride(), LOAD_SETTINGS).action(() => {});
    return command.parse(words.match(/\S+/g) ?? [], { from: "user" }).opts();
  }

  it.for([
    ["", {}, undefined],
    ["--vram 0", {}, undefined],
    ["", { COLI_VK_DEV: "1" }, undefined],
    ["--vram 8", {}, "vulkan"],
    ["--gpu auto", {}, "vulkan"],
    ["", { COLI_VULKAN: "1" }, "vulkan"],
    ["--gpu 0", { COLI_VULKAN: "0" }, "vulkan"],
    ["--gpu none", { COLI_VULKAN: "1" }, "cpu"],
    ["--backend cpu", { COLI_VULKAN: "1", COLI_VK_DEV: "1" }, "cpu"],
    ["--backend cuda --gpu 0", {}, "cuda"],
  ] as const)("take `%s` and %o for %s", ([words, env, backend]) => {
    expect(parse(words, env).backend).toBe(backend);
  });

  it.for([
    ["--backend cpu --vram 8", "--backend cpu contradicts --vram"],
    ["--backend vulkan --gpu none", "contradicts --gpu none"],
    ["--gpu none --vram 1", "--vram needs a GPU"],
    ["--gpu 0,0", "different numbers"],
    ["--gpu 0,", "different numbers"],
    ["--vram lots", "a number of GB"],
  ] as const)("refuse `%s`", ([words, message]) => {
    expect(() => parse(words)).toThrow(message);
  });
});

describe("the choice of devices", () => {
  const gpus = [
    gpu(64, { kind: "integrated" }),
    gpu(8, { index: 1 }),
    gpu(12, { index: 2 }),
    gpu(80, { index: 3, obstacle: "it is too old" }),
  ];
  const chosen = (settings: Settings) => selectGpus({ gpus, why: "" }, settings).map(({ index }) => index);

  it("is the largest discrete one that works, or those that are named", () => {
    expect(chosen({})).toEqual([2]);
    expect(chosen({ gpu: [1, 0] })).toEqual([1, 0]);
    expect(() => chosen({ gpu: [3] })).toThrow("GPU 3 (X) can't be used: it is too old. Choose from: GPU 0");
    expect(() => chosen({ gpu: [4] })).toThrow("there is no GPU 4");
  });

  it("keeps a name as the driver spells it", () => {
    expect(devicesOf({ count: "1", "name.0": "A%20+&=%C3%A9%FF" }).gpus[0]?.name).toBe("A +&=é\ufffd");
  });

  it("follows the table for each platform", () => {
    requireCompiledIn(tiny.family, "windows-x64", { backend: "vulkan" });
    expect(() => requireCompiledIn(tiny.family, "macos-arm64", { backend: "vulkan" })).toThrow(/only for .* Use cpu\./);
  });
});

describe("the plan", () => {
  const onCpu = (settings: Settings = {}) => planModel(large, { ram: 32, ...settings }, false);

  it("keeps the whole token on a GPU that holds the model, and frees its RAM", () => {
    const { gpu: planned, ram_bytes, cache_bytes, vram_bytes, state_bytes } = planOn([gpu(24)]);
    expect(planned).toMatchObject({ whole_token: true, experts: 1024, on_cpu: [], ram_saved: { state: state_bytes } });
    expect(vram_bytes).toBeGreaterThan(onCpu().expert_bytes + 0.95 * GB + state_bytes);
    expect(cache_bytes).toBe(0);
    expect(ram_bytes).toBeLessThan(0.5 * GB);
    expect(planOn([gpu(24)], { topk: 2 }).gpu).toMatchObject({ whole_token: false, experts: 1024 });
  });

  it("adds no session that would cost the whole token", () => {
    const one = planOn([gpu(24)], { serves: true, kvSlots: 1 });
    const tight = planOn([gpu(24)], { serves: true, vram: (one.vram_bytes + 1.5 * one.state_bytes) / GB });
    expect([tight.slots, tight.gpu.whole_token]).toEqual([2, true]);
    expect(planOn([gpu(24)], { serves: true }).slots).toBe(4);
  });

  it("fills --vram with the dense matrices and then experts, and caches the rest in what that frees", () => {
    const plan = planOn([gpu(24)], { vram: 5, ram: 6 });
    const expert = plan.expert_bytes / plan.experts;
    expect(plan.gpu.dense_bytes).toBeGreaterThan(0.7 * GB);
    expect(plan.vram_bytes).toBeLessThanOrEqual(5 * GB);
    expect(plan.vram_bytes).toBeGreaterThan(5 * GB - 1.001 * expert);
    expect(plan.cap).toBeGreaterThan(onCpu({ ram: 6 }).cap);
    expect(plan.cache_bytes + uncachedBytes(plan) + plan.gpu.experts * expert).toBe(plan.expert_bytes);
    expect(uncachedBytes(planOn([gpu(24)], { vram: 5, ram: 11 }))).toBe(0);
  });

  it("gives a budget below the dense matrices to experts, and says so", () => {
    expect(planOn([gpu(24)], { vram: 0.5 }).gpu).toMatchObject({ dense_bytes: 0, experts: 39 });
    expect(planOn([gpu(24)], { vram: 0.5 }).gpu.on_cpu[0]).toContain("the dense matrices");
    expect(planOn([gpu(24)], { vram: 1e-12 })).toMatchObject({ vram_bytes: 0, cache_bytes: onCpu().cache_bytes });
  });

  it("shares --vram among unequal GPUs, and lowers one that they can't give", () => {
    const pair = [gpu(24), gpu(2, { index: 1 })];
    const { devices } = planOn(pair, { vram: 8 }).gpu;
    const small = usableBytes(pair[1] as Gpu);
    expect(devices.map(({ budget_bytes }) => budget_bytes)).toEqual([8 * GB - small, small]);
    for (const { bytes, budget_bytes } of devices) expect(bytes / budget_bytes).toBeCloseTo(0.995, 2);
    expect(gpuRemarks(planOn(pair, { vram: 8 }), { backend: "vulkan", vram: 8 })).toEqual([]);
    expect(gpuRemarks(planOn(pair, { vram: 40 }), { backend: "vulkan", vram: 40 })[0]).toMatch(/^--vram 40 is lowered/);
  });

  it("takes unified memory and RAM from one budget", () => {
    const unified = [gpu(64, { unified: true })];
    const whole = planOn(unified);
    expect(whole.ram_bytes).toBe(planOn([gpu(64)]).ram_bytes + whole.vram_bytes);
    for (const ram of [3, 4, 8, 13]) {
      const [free, asked] = [planOn(unified, { ram }), planOn(unified, { ram, vram: 60 })];
      for (const { fits, ram_bytes, vram_bytes, cache_bytes } of [free, asked]) {
        expect(fits).toBe(true);
        expect(ram_bytes).toBeGreaterThan(vram_bytes + cache_bytes);
      }
      expect(Math.abs(free.gpu.expert_bytes - free.cache_bytes)).toBeLessThan(0.5 * GB);
      expect(asked.cap).toBe(1);
    }
  });

  it("is what the engine is told", () => {
    const flags = serveFlags(large, planOn([gpu(8, { index: 2 }), gpu(8)], { vram: 6 }), { backend: "vulkan" });
    expect(flags.join(" ")).toContain("--backend vulkan --gpu 2,0 --vram-bytes 3000000000");
  });

  it("keeps experts that a driver refuses within --ram", () => {
    const flags = serveFlags(large, planOn([gpu(24)], { ram: 4 }), { backend: "vulkan" });
    const cap = Number(flags[flags.indexOf("--cap") + 1]);
    expect(cap).toBeGreaterThanOrEqual(onCpu({ ram: 4 }).cap);
    expect((cap / 64) * onCpu().expert_bytes).toBeLessThan(4 * GB);
  });
});

describe.concurrent("the commands", () => {
  /** Engines answer `devices` with these fields. */
  function listing(name: string, fields: string) {
    const script = join(tiny.folder, "..", name);
    const real = engineRunner().join(" ");
    writeFileSync(script, `#!/bin/sh\n[ "$2" = devices ] && echo 'DEVICES ${fields}' || exec ${real} "$@"\n`);
    chmodSync(script, 0o755);
    return { env: { COLI_RUNNER: name, PATH: `${scratch}:${process.env.PATH}`, XDG_STATE_HOME: scratch } };
  }

  it.for([
    ["cuda", "CUDA"],
    ["hip", "HIP"],
    ["metal", "Metal"],
  ])("and the engine refuse %s in the table's words", async ([name, title]) => {
    const words = `--backend ${name} is refused: there is no ${title} back end.`;
    const flags = ["--model", tiny.folder, "--backend", name];
    expect(await refusal(coli(["run", "--ids", 1, ...flags]))).toContain(words);
    expect((await execute(await host.engine(tiny.family), ["inspect", ...flags])).stdout).toContain(words);
  });

  it("offer no GPU that the machine lacks", async () => {
    const none = listing("none", "count=0 why=No%20loader.");
    const flags = ["--model", tiny.folder, "--backend", "vulkan"];
    expect(await refusal(coli(["plan", ...flags], none))).toContain("--backend vulkan is refused. No loader.");
    const { findings } = JSON.parse((await coli(["doctor", "--json", ...flags], none)).stdout);
    expect(findings.filter(({ status }) => status === "fail")).toMatchObject([{ check: "backend" }]);
  });

  it("plan for the GPU that it has", async () => {
    const card = "count=1 name.0=A%20B kind.0=discrete bytes.0=8000000000 free.0=6000000000 unified.0=0 usable.0=1";
    const options = listing("card", card);
    const flags = ["--model", scratch, "--gpu", 0, "--ram", 4, "--json"];
    const { gpu, tiers, speed, ram_bytes } = await json(coli(["plan", ...flags], options));
    expect(gpu.devices).toMatchObject([{ name: "A B", budget_bytes: 5.7 * GB }]);
    expect(Object.values<number>(tiers.ram).reduce((a, b) => a + b)).toBe(ram_bytes);
    expect(tiers.ram.other).toBeGreaterThan(0);
    expect(speed.decode_tps).toBeNull();
  });
});
