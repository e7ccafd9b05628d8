import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";
import { archiveHost } from "../release/archive-host.ts";
import { workspaceHost } from "../workspace/host.ts";
import { type Model, prepareModel } from "./models.ts";
import { ensurePeer } from "./peer/install.ts";
import { bundleChild } from "./peer/process.ts";
import { measureMemory, measureStart } from "./processes.ts";
import { type Outcome, saveResult } from "./results.ts";
import {
  type ProcessScenario,
  SCENARIOS,
  type Scenario,
  type SpeedScenario,
  type StreamScenario,
} from "./scenarios.ts";
import { typedPath } from "./scratch.ts";
import { measureServing } from "./serve/scenario.ts";
import type { Build, Setup } from "./setup.ts";
import { measureSpeed } from "./speed.ts";
import { measureStreaming } from "./streaming/scenario.ts";

export type RunOptions = Pick<Setup, "scratch" | "rounds" | "layers" | "threads"> & { readonly archive?: string };

async function archiveBuild(folder: string, local: Build): Promise<Build> {
  const launcher = join(folder, "bin/coli");
  if (!existsSync(launcher)) throw new Refusal(`--archive: ${launcher} is missing. Give the unpacked folder.`);
  return { launcher, host: archiveHost(folder, await local.host.families()) };
}

function streams(scenario: Scenario): scenario is StreamScenario {
  return scenario.measure === "disk" || scenario.measure === "mmap";
}

async function measure(setup: Setup, scenario: Scenario): Promise<Outcome & Pick<Model, "cut">> {
  if (streams(scenario)) return measureStreaming(setup, scenario);
  if (scenario.measure === "serve") return measureServing(setup, scenario);
  const model = await prepareModel(setup, scenario.model);
  return { ...(await measureResident(setup, scenario, model)), cut: model.cut };
}

async function measureResident(
  setup: Setup,
  scenario: SpeedScenario | ProcessScenario,
  model: Model,
): Promise<Outcome> {
  if (scenario.measure !== "speed") {
    return (scenario.measure === "start" ? measureStart : measureMemory)(setup, scenario, model);
  }
  // The engines and the probe of the limits inherit it.
  const { COLI_ISA } = process.env;
  if (scenario.isa) process.env.COLI_ISA = scenario.isa.ours;
  try {
    return await measureSpeed(setup, scenario, model);
  } finally {
    if (COLI_ISA === undefined) delete process.env.COLI_ISA;
    else process.env.COLI_ISA = COLI_ISA;
  }
}

/** Saves each scenario's result as soon as it has it. */
export async function runScenarios(packageRoot: string, names: readonly string[], options: RunOptions): Promise<void> {
  const local = { host: workspaceHost(packageRoot), launcher: join(packageRoot, "bin/coli.js") };
  const archive = options.archive ? await archiveBuild(typedPath(options.archive), local) : undefined;
  const peerScript = bundleChild(packageRoot, ensurePeer(options.scratch));
  const setup = { ...options, packageRoot, local, archive, peerScript };
  for (const name of names) {
    const scenario = SCENARIOS[name] as Scenario;
    if (scenario.measure === "speed" && scenario.isa && scenario.isa.arch !== process.arch) {
      log(`Skipping ${name}, which needs an ${scenario.isa.arch} processor.`);
      continue;
    }
    if (streams(scenario) && process.platform !== "linux") {
      log(`Skipping ${name}, which empties the page cache in Linux's way.`);
      continue;
    }
    log(`Scenario ${name}`);
    const { threads, cut, ...outcome } = await measure(setup, scenario);
    saveResult(options.scratch, name, {
      title: cut ? `${scenario.title}, ${cut}` : scenario.title,
      machine: `${cpus()[0]?.model.trim() ?? "Unknown processor"}, threads: ${threads}`,
      date: `${new Date().toISOString().slice(0, 16).replace("T", " ")} UTC`,
      ...outcome,
    });
  }
}
