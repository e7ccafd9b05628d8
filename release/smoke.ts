// Runs every family's oracle cases from an unpacked archive.
import { join, relative } from "node:path";
import type { KernelVerdict } from "../launcher/verify/kernels.ts";
import type { Verdict } from "../launcher/verify/verify.ts";
import type { SmokeRun } from "./emulators.ts";
import type { ArchivePlan } from "./plan.ts";
import { type Variables, withRunner } from "./runner.ts";
import { runLauncher } from "./unpacked.ts";

export interface SmokeResult {
  readonly name: string;
  readonly isa: string;
  readonly cases: number;
  readonly problems: readonly string[];
}

async function versionProblems(folder: string, version: string, variables: Variables): Promise<string[]> {
  const { ok, stdout, stderr } = await runLauncher(folder, ["info", "--json"], variables);
  if (!ok) return [stderr.trim()];
  const { version: launcher, engine_version: engine } = JSON.parse(stdout);
  return Object.entries({ launcher, engine }).flatMap(([part, reported]) =>
    reported === version || reported === null ? [] : [`the ${part} reports the version ${reported}, not ${version}`],
  );
}

export function smoke(folder: string, version: string, archive: ArchivePlan, run: SmokeRun): Promise<SmokeResult> {
  return withRunner(run, join(folder, ".."), async (variables) => {
    const engines = run.brief ? archive.engines.slice(0, 1) : archive.engines;
    const only = run.brief ? ["--kernels", ...engines.flatMap(({ id }) => ["--family", id])] : [];
    // Two threads, so that the pool works on every system, whatever this machine's cores.
    const result = await runLauncher(folder, ["verify", ...only, "--threads", "2", "--json"], variables);
    const { cases, kernels }: { cases: Verdict[]; kernels: KernelVerdict[] } = result.stdout
      ? JSON.parse(result.stdout)
      : { cases: [], kernels: [] };
    const isas = [...new Set(cases.flatMap(({ isa }) => isa ?? []))];
    const failures = [
      ...cases.flatMap(({ case: path, problem }) => (problem ? [`${relative(folder, path)}: ${problem}`] : [])),
      ...kernels.flatMap(({ quant, problem }) => (problem ? [`${quant} kernels: ${problem}`] : [])),
    ];
    if (!result.ok && failures.length === 0) failures.push(result.stderr.trim() || `ended by ${result.signal}`);
    const gaps = async (): Promise<string[]> => [
      ...engines.flatMap(({ id }) => (cases.some(({ family }) => family === id) ? [] : [`${id} did not run`])),
      ...(kernels.length > 0 ? [] : ["the integer kernels were not checked"]),
      ...isas.flatMap((isa) => (run.isa && isa !== run.isa ? [`the engines chose ${isa}, not ${run.isa}`] : [])),
      ...(await versionProblems(folder, version, variables)),
    ];
    const problems = failures.length > 0 ? failures : await gaps();
    return { name: run.name, isa: isas.join(", "), cases: cases.length, problems };
  });
}
