// The commands and the API on Vulkan: the engine must place what the plan has promised.
import { beforeAll, expect, it, vi } from "vitest";
import { released } from "../../generated/launcher/dispatch.ts";
import type { GpuPlan } from "../../launcher/backends/gpu-plan.ts";
import { withDerived } from "../../launcher/derived/shard.ts";
import { serveFlags } from "../../launcher/engine/client.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { Engine } from "../../workspace/api/index.ts";
import { all } from "../support/api.ts";
import { coli, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { type Machine, vramOf, vulkanEnvironment } from "../support/vulkan.ts";

const scratch = scratchFolder();
const CARD = { vram: 2e9 };
const GPU = { name: "", kind: "discrete", bytes: 2e9, free_bytes: 2e9, unified: false, obstacle: null };
const RUN = ["--ids", "1,2,3", "--max-tokens", 3, "--ignore-eos"];
let model: Checkpoint;
let expected: number[];
beforeAll(async () => {
  model = await makeModel(scratch, casesOf(host.oracles, "olmoe")[0] as string);
  expected = (await json(on({}, "run", RUN))).ids;
});

function on(machine: Machine, command: string, flags: unknown[]) {
  const words = [command, "--model", model.folder, "--ctx", 16, "--exact", "--json", ...flags];
  return coli(words, { env: { ...vulkanEnvironment(machine), XDG_STATE_HOME: scratch } });
}

// Loading builds no pipeline, so this is quick.
it.concurrent.for(released)("$id: the engine places what the plan says", async (family) => {
  const draftHead = family.capabilities.includes("draft-head");
  const made = await makeModel(scratch, casesOf(host.oracles, family.id)[0] as string, { draftHead });
  const gpus = [0, 1].map((index) => ({ ...GPU, index }));
  const base: Settings = { backend: "vulkan", ctx: 48, kvSlots: 2, threads: 1, ...(draftHead && { mtp: true }) };
  const planAt = (level: number) => planModel({ ...made, gpus }, { ...base, vram: (2 * level + 1) / 1e9 }, false);
  const most = planAt(1e9);
  const { dense_bytes: dense, expert_bytes: experts } = planAt(most.vram_bytes - 1).gpu as GpuPlan;
  const executable = await host.engine(family);
  for (const level of [dense - 1, dense, dense + Math.floor(experts / 3), most.vram_bytes]) {
    const plan = planAt(level);
    const { stdout, stderr } = await withDerived(made, (derived) =>
      execute(executable, ["serve", ...serveFlags(made, plan, base), ...derived], {
        env: vulkanEnvironment({ ...CARD, devices: 2 }),
      }),
    );
    expect(plan.gpu, `${level} bytes: ${stderr}`).toMatchObject({
      whole_token: !stderr.includes("routing and the residual stream run on the CPU"),
      dense_bytes: stderr.includes("The dense matrices run on the CPU") ? 0 : expect.toSatisfy((bytes) => bytes > 0),
      experts: Number(/^TIERS (\d+)/m.exec(stdout)?.[1]),
    });
  }
  expect(most.gpu?.whole_token).toBe(family.backends.vulkan.parts.includes("whole-token"));
});

it("run spreads experts over --gpu, within --vram", async () => {
  const { experts } = vramOf(model);
  const [machine, flags] = [{ ...CARD, devices: 2 }, ["--gpu", "1,0", "--vram", experts / 2e9]];
  const { gpu } = await json(on(machine, "plan", flags));
  const { ids, stats } = await json(on(machine, "run", [...RUN, ...flags]));
  expect(ids).toEqual(expected);
  expect(gpu.devices).toMatchObject([{ index: 1 }, { index: 0 }]);
  expect(stats).toMatchObject({ backend: "vulkan", gpu_whole_token: false, tiers: { vram: gpu.experts } });
  expect(stats.gpu_expert_hits).toBeGreaterThan(0);
  expect(stats.gpu_expert_hits).toBeLessThan(stats.expert_hits);
});

it("doctor lists a device that is too old, and run refuses it", async () => {
  const { ok, gpus } = await json(on({ old: true }, "doctor", []));
  expect([ok, gpus]).toMatchObject([true, [{ obstacle: expect.stringContaining("1.2") }]]);
  expect(await refusal(on({ old: true }, "run", [...RUN, "--gpu", "auto"]))).toContain(gpus[0].obstacle);
});

it("the API takes the same settings", async () => {
  // This process has its library path already, so the engine's module gets the system's loader.
  vi.stubEnv("VK_ICD_FILENAMES", vulkanEnvironment().VK_ICD_FILENAMES);
  vi.stubEnv("NODEVICE_SELECT", "1");
  vi.stubEnv("COLI_CACHE_DIR", scratch);
  await using engine = await Engine.open(model.folder, { gpu: [0], ctx: 16, exact: true, usage: false });
  await using session = engine.session();
  expect(await all(session.generate([1, 2, 3], { maxTokens: 3, stops: [] }))).toEqual(expected);
  const { backend, gpuExpertHits, expertHits } = await engine.stats();
  expect([backend, gpuExpertHits]).toEqual(["vulkan", expertHits]);
  expect(gpuExpertHits).toBeGreaterThan(0);
});
