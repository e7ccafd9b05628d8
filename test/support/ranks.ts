// Engines under mpirun, driven frame by frame, with a command line for each rank.
import { readdirSync, readFileSync } from "node:fs";
import { onTestFinished, vi } from "vitest";
import { engineFlags } from "../../launcher/engine/client.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { EngineProcess } from "../../launcher/engine/process.ts";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { buildEngines } from "../../workspace/build.ts";
import { enginePath, isCurrent, mpiOf } from "../../workspace/engines.ts";
import { chosenFlavour } from "../../workspace/host.ts";
import { ROOT } from "./commands.ts";
import { type Flags, Served } from "./engines.ts";
import { MPI_ENVIRONMENT } from "./mpi.ts";

const executables = new Map<string, Promise<string>>();

async function ready(family: FamilyEntry): Promise<string> {
  const engine = mpiOf(family);
  if (!isCurrent(ROOT, chosenFlavour(), engine)) await buildEngines(ROOT, [engine], chosenFlavour());
  return enginePath(ROOT, chosenFlavour(), engine);
}

export function mpiEngine(family: FamilyEntry): Promise<string> {
  const executable = executables.get(family.id) ?? ready(family);
  executables.set(family.id, executable);
  return executable;
}

export type RankFlags = Flags & { readonly executable?: string };

/** It is ended with the test. */
export async function startRanks(model: Checkpoint, command: string, ranks: readonly RankFlags[], env = {}) {
  const usual = await mpiEngine(model.family);
  const programs = ranks.flatMap(({ executable = usual, ...flags }) => [
    ...[":", "-n", "1", executable, command],
    ...engineFlags({ model: model.folder, ctx: 192, threads: 1, ...flags }),
  ]);
  // Open MPI frees little of what it allocates.
  for (const [name, value] of Object.entries({ ...MPI_ENVIRONMENT, ASAN_OPTIONS: "detect_leaks=0", ...env }))
    vi.stubEnv(name, value);
  const engine = new EngineProcess("mpirun", ["--quiet", "--oversubscribe", "--bind-to", "none", ...programs.slice(1)]);
  vi.unstubAllEnvs();
  onTestFinished(() => engine.kill());
  return engine;
}

export async function greeted(engine: EngineProcess): Promise<Served> {
  const served = new Served(engine);
  served.greeting = await served.until(/^EMAP /);
  served.caps = Object.assign({}, ...served.greeting.map(keyedFields));
  return served;
}

/** Requires a clean exit. */
export async function serveRanks<Result>(
  model: Checkpoint,
  ranks: readonly RankFlags[],
  use: (served: Served) => Promise<Result>,
): Promise<Result> {
  const served = await greeted(await startRanks(model, "serve", ranks));
  const result = await use(served);
  await served.engine.close();
  return result;
}

/** Empty for a process that has gone. */
export function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

/** By rank. */
export function rankPids({ pid }: EngineProcess): number[] {
  const pids: number[] = [];
  for (const child of readdirSync("/proc").filter((name) => procFile(name, "status").includes(`\nPPid:\t${pid}\n`)))
    pids[Number(/\0OMPI_COMM_WORLD_RANK=(\d+)/.exec(`\0${procFile(child, "environ")}`)?.[1])] = Number(child);
  return pids;
}
