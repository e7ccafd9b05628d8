// `coli-gen oracle record`. Python writes into temporary folders, so a failure changes nothing.
import { existsSync, mkdtempSync, readdirSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { messageOf, Refusal, UsageError } from "../../launcher/errors.ts";
import { discardingAfter, isRecord, makeFolder, readJsonObject, writeAtomically } from "../../launcher/files.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { createFolder } from "../../launcher/new-folder.ts";
import { parseOverride } from "../../launcher/synth/overrides.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { mediaSchema } from "../../launcher/verify/cases.ts";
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
  readonly media: NonNullable<Job["media"]>;
  readonly json?: boolean;
}

const FIRST_SEED = 1;

const EXPECTED = "expected.json";

function jobOf(source: string, out: string, options: RecordOptions): Job {
  const { media } = options;
  for (const { file } of media) {
    if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw new Refusal(`${file} is not a file.`);
    const twin = media.find((other) => basename(other.file) === basename(file) && other.file !== file);
    if (twin) throw new Refusal(`${file} and ${twin.file} would have one name in the case. Rename one of them.`);
  }
  return { source, out, media, trust_remote_code: options.trustRemoteCode, prompt_tokens: options.promptTokens };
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

/** What a case was recorded with. Recording again is the cure for a damaged file. */
function earlier(folder: string): Record<string, unknown> {
  try {
    return readJsonObject(join(folder, EXPECTED));
  } catch {
    return {};
  }
}

function seedOf(folder: string): number {
  const { synth } = earlier(folder);
  return isRecord(synth) && typeof synth.seed === "number" ? synth.seed : FIRST_SEED;
}

function mediaOf(folder: string): RecordOptions["media"] {
  const { data } = mediaSchema.safeParse(earlier(folder).media ?? []);
  if (!data) throw new Refusal(`${join(folder, EXPECTED)}: media is damaged. Give the files with --image and --audio.`);
  return data.map(({ modality, file }) => ({ modality, file: join(folder, file) }));
}

async function weightsOf(root: string, folder: string, out: string): Promise<Omit<Job, "source" | "out">> {
  const config = join(folder, "config.json");
  if (!existsSync(config))
    throw new Refusal(`${config} is missing. Put a small one there, or make the case with --from SOURCE --out FOLDER.`);
  if (readdirSync(folder).some((name) => /\.safetensors$/i.test(name))) return { weights: folder };
  const [families, seed] = [await workspaceHost(root).families(), seedOf(folder)];
  await synthesise(families, { config, out, seed }).catch((error) => {
    throw new Refusal(`${messageOf(error)} With --from and --out, transformers makes the weights instead.`);
  });
  const job = { weights: out, synth_seed: seed };
  if (!openCheckpoint(families, out).family.capabilities.includes("draft-head")) return job;
  await synthesise(families, { config, out: `${out}-head`, seed, draftHead: true });
  return { ...job, weights_with_head: `${out}-head` };
}

async function recordAgain(root: string, folders: readonly string[], options: RecordOptions): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "coli-record-"));
  await discardingAfter(scratch, async () => {
    const jobs: Job[] = [];
    for (const [index, folder] of folders.entries()) {
      const out = join(scratch, `case-${index}`);
      makeFolder(out);
      const media = options.media.length > 0 ? options.media : mediaOf(folder);
      jobs.push({ ...jobOf(folder, out, { ...options, media }), ...(await weightsOf(root, folder, `${out}-weights`)) });
    }
    await run(jobs);
    for (const { source, out } of jobs) {
      for (const name of [...readdirSync(out).filter((each) => each !== EXPECTED), EXPECTED])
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
