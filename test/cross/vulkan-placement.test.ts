// Which devices an engine finds, what it puts on them, and what it says of that.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { devicesOf } from "../../launcher/backends/devices.ts";
import { engineFlags } from "../../launcher/engine/client.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { TOLERANCE } from "../../launcher/verify/cases.ts";
import { textOf } from "../streaming/histories.ts";
import { readTensors, WEIGHTS, withTensors } from "../support/checkpoints.ts";
import { execute, scratchFolder } from "../support/commands.ts";
import {
  type Answer,
  answer,
  type Flags,
  host,
  logitsOf,
  makeModel,
  randomIds,
  type Served,
  serve,
} from "../support/engines.ts";
import { type Machine, serveOn, vramOf, vulkanEnvironment } from "../support/vulkan.ts";

const scratch = scratchFolder();
const PLAIN = join(host.oracles, "olmoe/plain");
const [LAYERS, EXPERTS] = [2, 6];
const set = [`num_experts=${EXPERTS}`, "num_experts_per_tok=3", `num_hidden_layers=${LAYERS}`];
const model = await makeModel(scratch, PLAIN, { set });
const engine = await host.engine(model.family);
const prompt = randomIds(model, 9);
const expected = await answer(model, { exact: true }, prompt);
const { dense, experts } = vramOf(model);
const expert = experts / (LAYERS * EXPERTS);
const RESERVE = 256 << 20;

/** Loads the model, and ends. */
function load(machine: Machine, flags: Flags = {}, env = {}) {
  const words = engineFlags({ model: model.folder, backend: "vulkan", ...flags });
  return execute(engine, ["serve", ...words], { env: { ...vulkanEnvironment(machine), ...env } });
}

/** For each layer, a letter for each expert's tier: disk, RAM or VRAM. */
function tiersIn(stdout: string): string[] {
  const bytes = [...Buffer.from(stdout.match(/^EMAP \d+ \d+ (\w+)/m)?.[1] ?? "", "hex")];
  return (
    bytes
      .map((byte) => "drV"[byte >> 6])
      .join("")
      .match(/.{6}/g) ?? []
  );
}

function expectClose(got: Answer, wanted: Answer): void {
  const theirs = logitsOf(wanted);
  expect(got.ids).toEqual(wanted.ids);
  const errors = logitsOf(got).map((logit, id) => Math.abs(logit - (theirs[id] as number)));
  expect(errors.reduce((a, b) => Math.max(a, b))).toBeLessThan(TOLERANCE);
}

describe("devices", () => {
  async function devices(machine: Machine, env = {}) {
    const { status, stdout } = await execute(engine, ["devices"], { env: { ...vulkanEnvironment(machine), ...env } });
    expect(status).toBe(0);
    return devicesOf(keyedFields({ fields: stdout.trim().split(" "), payload: Buffer.alloc(0) }));
  }

  it("are listed with their memory", async () => {
    const name = expect.stringMatching(/^llvmpipe \(/);
    expect((await devices({})).gpus).toMatchObject([{ name, kind: "software", unified: true, obstacle: null }]);
    const card = { kind: "discrete", bytes: 8e9, free_bytes: 3e9, unified: false };
    expect((await devices({ devices: 2, vram: 3e9 })).gpus).toMatchObject([card, card]);
  });

  const broken = mkdtempSync(join(scratch, "loader-"));
  writeFileSync(join(broken, "libvulkan.so.1"), "");
  it.for<[string, Machine, object, RegExp]>([
    ["no loader", {}, { LD_LIBRARY_PATH: broken }, /The Vulkan loader can't be opened: .* Install/],
    ["no driver", {}, { VK_ICD_FILENAMES: join(scratch, "none.json") }, /no driver .* Install/],
    ["no device", { devices: 0 }, {}, /Vulkan finds no device\. Install/],
    ["an old driver", { old: true }, {}, /its driver is older than Vulkan 1\.2/],
  ])("with %s, Vulkan is refused and the CPU works", async ([, machine, env, reason]) => {
    const { gpus, why } = await devices(machine, env);
    expect(gpus[0]?.obstacle ?? why).toMatch(reason);
    const refused = await load(machine, {}, env);
    expect(refused).toMatchObject({ status: 1, stdout: expect.stringMatching(/^LOAD_FAIL kind=unsupported /) });
    expect(refused.stdout).toMatch(reason);
    expect((await load(machine, { backend: "cpu" }, env)).status).toBe(0);
  });

  it("one that isn't there is refused", async () => {
    expect((await load({ devices: 2 }, { gpu: "0,2" })).stdout).toMatch(/^LOAD_FAIL .* no GPU 2: Vulkan finds 2/);
  });
});

describe("VRAM", () => {
  it("takes the dense matrices, and then experts in order, to the planner's byte", async () => {
    const { stdout, stderr } = await load({}, { "vram-bytes": dense + 5 * expert });
    expect(tiersIn(stdout)).toEqual(["VVVrrr", "VVrrrr"]);
    expect(stdout).toMatch(/^HWINFO \S+ \S+ \S+ 1 2\.1 .*\|llvmpipe.*\nTIERS 5 7 0 /m);
    expect(stderr).toContain("7 of 12 experts run on the CPU");
    expect(stderr).not.toContain("dense");
    expect(tiersIn((await load({}, { "vram-bytes": dense + 5 * expert - 1 })).stdout)).toEqual(["VVrrrr", "VVrrrr"]);
  });

  it("fills what is free, less the reserve, and never more", async () => {
    for (const flags of [{}, { "vram-bytes": 1e9 }]) {
      const { stdout } = await load({ vram: RESERVE + dense + 3 * expert }, flags);
      expect(tiersIn(stdout)).toEqual(["VVrrrr", "Vrrrrr"]);
    }
  });

  it("goes to experts if the dense matrices don't fit", async () => {
    const { stdout, stderr } = await load({}, { "vram-bytes": 2 * expert });
    expect(tiersIn(stdout)).toEqual(["Vrrrrr", "Vrrrrr"]);
    expect(stderr).toContain("The dense matrices run on the CPU");
  });

  it("takes the hottest experts of the history", async () => {
    const usage = join(scratch, "usage");
    await answer(model, { usage }, prompt);
    const header = readFileSync(usage, "utf8")
      .match(/^-.*\n/gm)
      ?.join("");
    writeFileSync(
      usage,
      header +
        textOf([
          [0, 1, 2],
          [0, 4, 30],
          [1, 2, 40],
          [1, 5, 50],
        ]),
    );
    const { stdout } = await load({}, { usage, "vram-bytes": dense + 3 * expert });
    expect(tiersIn(stdout)).toEqual(["rrrrVr", "rrVrrV"]);
  });

  it("holds nothing with a budget of one byte, and the CPU's bits come out", async () => {
    expect(await serveOn({}, model, { "vram-bytes": 1 }, (served) => served.answer(prompt))).toEqual(expected);
  });
});

describe("answers", () => {
  const hitsOf = (served: Served) => Number(keyedFields(served.last).gpu_expert_hits);

  it("are right with experts on a GPU, in RAM and on disk, and a snapshot moves to the CPU", async () => {
    const snapshot = await serveOn({}, model, { cap: 1, "vram-bytes": dense + 4 * expert }, async (served) => {
      expectClose(await served.answer(prompt), expected);
      const done = keyedFields(served.last);
      expect(done.backend).toBe("vulkan");
      expect(hitsOf(served)).toBeGreaterThan(0);
      expect(Number(done.expert_hits)).toBeGreaterThanOrEqual(hitsOf(served));
      expect(Number(done.expert_misses)).toBeGreaterThan(0);
      return served.save();
    });
    expect(await serve(model, { exact: true }, (served) => served.restore(snapshot))).toMatch(/^RESTORED /);
  });

  it("are right on two devices, which work at once, with one submission each for a layer", async () => {
    const log = join(scratch, "calls");
    const flags = { gpu: "1,0", "vram-bytes": 4 * expert };
    await serveOn({ devices: 2, log }, model, flags, async (served) => {
      expect(served.greeting.map(({ fields }) => fields.join(" ")).join("\n")).toMatch(/^TIERS 8 4 0 /m);
      expectClose(await served.answer(prompt), expected);
      writeFileSync(log, "");
      await served.answer(randomIds(model, 16, 1), { maxTokens: 0 });
    });
    const calls = readFileSync(log, "utf8")
      .match(/Submit|Wait/g)
      ?.join(" ");
    // Only one row reaches the last layer, and its experts may all be on one device.
    expect(calls).toMatch(/^Submit Submit Wait Wait (Submit Submit Wait Wait|Submit Wait)$/);
  });

  async function agreesWithCpu(checkpoint: Checkpoint, flags: Flags, tokens: number): Promise<void> {
    const ids = randomIds(checkpoint, tokens);
    const sizes = vramOf(checkpoint, flags.quant ? { quant: "int4" } : {});
    const budget = { "vram-bytes": sizes.dense + sizes.experts, ...flags };
    const got = await serveOn({ vram: 1e9 }, checkpoint, budget, async (served) => {
      const reply = await served.answer(ids, { maxTokens: 2 });
      expect(hitsOf(served)).toBeGreaterThan(0);
      return reply;
    });
    expectClose(
      got,
      await serve(checkpoint, { exact: true, ...flags }, (served) => served.answer(ids, { maxTokens: 2 })),
    );
  }

  it.for(["fp8", "mxfp4", "int8"] as const)("are right from a checkpoint in %s", async (format) => {
    await agreesWithCpu(await makeModel(scratch, PLAIN, { set, format }), {}, 1);
  });

  it("are right for a long prompt, with a head that is quantised and sent in slices", async () => {
    const large = await makeModel(scratch, PLAIN, { set: [...set, "vocab_size=140003", "hidden_size=64"] });
    await agreesWithCpu(large, { quant: "int4" }, 70);
  });

  it("are right when a layer's experts differ in format", async () => {
    const wide = await makeModel(scratch, PLAIN, { set, format: "f32" });
    const widened = readTensors(join(wide.folder, WEIGHTS)).filter(({ name }) => /experts\.[14]\./.test(name));
    expect(widened).toHaveLength(2 * 3 * LAYERS);
    const mixed = withTensors(model.folder, (tensors) =>
      tensors.map((tensor) => widened.find(({ name }) => name === tensor.name) ?? tensor),
    );
    await agreesWithCpu(openCheckpoint(families, mixed), {}, 9);
  });
});
