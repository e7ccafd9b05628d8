// `coli-gen oracle record`. Python writes into temporary folders, so a failure changes nothing.
import { existsSync, mkdtempSync, readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, Refusal, UsageError } from "../../launcher/errors.ts";
import { discardingAfter, isRecord, makeFolder, readJsonObject, writeAtomically } from "../../launcher/files.ts";
import { createFolder } from "../../launcher/new-folder.ts";
import { parseOverride } from "../../launcher/synth/overrides.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { ACTIVATIONS } from "../../launcher/verify/activations.ts";
import { workspaceHost } from "../host.ts";
import { finish } from "./finish.ts";
import { type Job, runJobs } from "./python.ts";

export interface RecordOptions {
  readonly from?: string;
  readonly out?: string;
  readonly set?: string[];
  readonly keepWeights?: boolean;
  readonly trustRemoteCode?: boolean;
  readonly promptTokens?: number;
  readonly json?: boolean;
}

const FIRST_SEED = 1;

function jobOf(source: string, out: string, options: RecordOptions): Job {
  return { source, out, trust_remote_code: options.trustRemoteCode, prompt_tokens: options.promptTokens };
}

async function run(jobs: readonly Job[]): Promise<void> {
  const problems = (await runJobs(jobs)).flatMap((problem, at) => (problem ? `${jobs[at]?.source}: ${problem}` : []));
  if (problems.length > 0) throw new Refusal([...problems, "Nothing was recorded."].join("\n"));
}

async function recordNew(from: string, out: string, options: RecordOptions): Promise<void> {
  const { set: overrides = [], keepWeights } = options;
  if (keepWeights && overrides.length > 0)
    throw new UsageError("--set makes new weights, so leave out --keep-weights.");
  // Python reads the values itself, since it tells 5.0 from 5.
  for (const override of overrides) parseOverride(override);
  await createFolder(out, 0, (folder) =>
    run([{ ...jobOf(from, folder, options), overrides, keep_weights: keepWeights }]),
  );
}

function seedOf(folder: string): number {
  try {
    const { synth } = readJsonObject(join(folder, "expected.json"));
    return isRecord(synth) && typeof synth.seed === "number" ? synth.seed : FIRST_SEED;
  } catch {
    return FIRST_SEED;
  }
}

async function weightsOf(root: string, folder: string, out: string): Promise<Pick<Job, "weights" | "synth_seed">> {
  const config = join(folder, "config.json");
  if (!existsSync(config))
    throw new Refusal(`${config} is missing. Put a small one there, or make the case with --from SOURCE --out FOLDER.`);
  if (readdirSync(folder).some((name) => /\.safetensors$/i.test(name))) return { weights: folder };
  const seed = seedOf(folder);
  await synthesise(await workspaceHost(root).families(), { config, out, seed }).catch((error) => {
    throw new Refusal(`${messageOf(error)} With --from and --out, transformers makes the weights instead.`);
  });
  return { weights: out, synth_seed: seed };
}

async function recordAgain(root: string, folders: readonly string[], options: RecordOptions): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "coli-record-"));
  await discardingAfter(scratch, async () => {
    const jobs: Job[] = [];
    for (const [index, folder] of folders.entries()) {
      const out = join(scratch, `case-${index}`);
      makeFolder(out);
      jobs.push({ ...jobOf(folder, out, options), ...(await weightsOf(root, folder, `${out}-weights`)) });
    }
    await run(jobs);
    for (const { source, out } of jobs) {
      for (const name of [ACTIVATIONS, "expected.json"])
        writeAtomically(join(source, name), readFileSync(join(out, name)));
    }
  });
}

export async function recordCases(root: string, folders: readonly string[], options: RecordOptions): Promise<void> {
  const { from, out, set, keepWeights } = options;
  if (from && out && folders.length === 0) await recordNew(from, out, options);
  else if (folders.length > 0 && [from, out, set, keepWeights].every((given) => given === undefined))
    await recordAgain(root, folders, options);
  else throw new UsageError("Give either --from and --out, or case folders without those, --set and --keep-weights.");
  await finish(root, out ? [out] : folders, options);
}
