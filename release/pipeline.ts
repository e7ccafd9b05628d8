// A release, cheap checks first: drift check, plan, build, audit, pack, smoke, checksums. publish/ comes after.

import { mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { driftProblems, refuseDrift } from "../codegen/check/index.ts";
import { Refusal } from "../launcher/errors.ts";
import { discardingAfter } from "../launcher/files.ts";
import { log } from "../launcher/output.ts";
import { sha256 } from "../launcher/sha256.ts";
import { buildEngines, TARGETS_AT_ONCE } from "../workspace/build.ts";
import { mapConcurrently } from "../workspace/concurrency.ts";
import type { Flavour } from "../workspace/engines.ts";
import { workspaceHost } from "../workspace/host.ts";
import { layersOf } from "../workspace/overlay.ts";
import { findZig } from "../workspace/zig.ts";
import { auditArchiveFolder } from "./audit/index.ts";
import { prepareContents, stage, writeManifest } from "./contents/index.ts";
import { deliver } from "./deliver.ts";
import { pack, unpack } from "./pack.ts";
import { type ArchivePlan, type ReleasePlan, type ReleaseRequest, releasePlan } from "./plan.ts";
import { preflight } from "./preflight.ts";
import { type ArchiveReport, REPORT_FILE, type ReleaseReport, SUMS_FILE } from "./report.ts";
import { type SmokeResult, smoke } from "./smoke.ts";
import { dispatchProblems, manifestProblems } from "./unpacked.ts";

/** A release under way. `work` is a temporary folder, outside the checkout. */
interface Release extends ReleasePlan {
  readonly root: string;
  readonly work: string;
}

/** For one archive, by family. */
type EnginePaths = Readonly<Record<string, string>>;

export async function planRelease(root: string, request: ReleaseRequest): Promise<ReleasePlan> {
  refuseDrift(await driftProblems(root));
  return releasePlan(root, request);
}

async function step<Result>(name: string, run: () => Promise<Result>): Promise<Result> {
  const started = performance.now();
  log(`• ${name}`);
  const result = await run();
  log(`• ${name}: done in ${((performance.now() - started) / 1000).toFixed(1)} s`);
  return result;
}

function gate({ file }: ArchivePlan, check: string, problems: readonly string[]): void {
  if (problems.length > 0)
    throw new Refusal(`${file} fails its ${check}, so nothing was released:\n${problems.join("\n")}`);
}

function build({ root, work, archives, version }: Release, flavours: readonly Flavour[]): Promise<EnginePaths[]> {
  return mapConcurrently(archives, TARGETS_AT_ONCE, async ({ target, engines }, index) => {
    const paths = await buildEngines(root, engines, flavours[index], version, join(work, target));
    return Object.fromEntries(engines.map(({ id }, at) => [id, paths[at] as string]));
  });
}

async function stageAndAudit({ root, work, archives, version }: Release, built: readonly EnginePaths[]): Promise<void> {
  const families = await workspaceHost(root).families();
  for (const { id } of families.filter(({ unverified }) => unverified)) log(`Leaving out ${id}, which is unverified.`);
  const contents = await prepareContents(
    root,
    version,
    families.filter(({ unverified }) => !unverified),
  );
  const zigLib = findZig()?.lib;
  const buildPaths = [...layersOf(root), realpathSync(root), work, ...(zigLib ? [zigLib] : [])];
  for (const [index, archive] of archives.entries()) {
    const folder = join(work, archive.folder);
    stage(contents, folder, archive, built[index] as EnginePaths, zigLib);
    const { binaries, problems } = auditArchiveFolder(folder, archive, buildPaths);
    gate(archive, "audit", problems);
    writeManifest(contents, folder, archive, binaries);
  }
}

/** With a space and letters outside ASCII, which every system's engines must cope with. */
function unpackedIn(work: string, { target }: ArchivePlan): string {
  return join(work, `${target} déballé 解`);
}

/** From here on, what is checked is what a user would unpack. */
async function packAndUnpack({ work }: Release, archive: ArchivePlan): Promise<void> {
  const parent = unpackedIn(work, archive);
  await pack(work, archive.folder, join(work, archive.file));
  mkdirSync(parent);
  await unpack(join(work, archive.file), parent);
  gate(archive, "audit", manifestProblems(join(parent, archive.folder)));
  gate(archive, "audit", await dispatchProblems(join(parent, archive.folder), archive));
}

async function smokeAll({ work, archives, version }: Release): Promise<SmokeResult[][]> {
  const jobs = archives.flatMap((archive) => archive.smoke.map((run) => ({ archive, run })));
  const results = await mapConcurrently(jobs, availableParallelism(), async ({ archive, run }) => {
    const result = await smoke(join(unpackedIn(work, archive), archive.folder), version, archive, run);
    gate(archive, `smoke test (${run.name})`, result.problems);
    log(`${archive.target}, ${run.name}: ${result.cases} oracle cases passed on ${result.isa}.`);
    return result;
  });
  return archives.map((archive) => results.filter((_, index) => jobs[index]?.archive === archive));
}

function writeChecksums({ work, archives, version }: Release, smoked: readonly SmokeResult[][]): ArchiveReport[] {
  const reports = archives.map(({ target, file, engines, skipped }, index): ArchiveReport => {
    const bytes = readFileSync(join(work, file));
    const runs = (smoked[index] ?? []).map(({ name, isa, cases }) => ({ name, isa, cases }));
    const [families, status] = [engines.map(({ id }) => id), runs.length > 0 ? "ran" : "audited"] as const;
    return { target, file, bytes: bytes.length, sha256: sha256(bytes), families, status, runs, skipped };
  });
  writeFileSync(join(work, SUMS_FILE), reports.map(({ sha256, file }) => `${sha256}  ${file}\n`).join(""));
  writeFileSync(join(work, REPORT_FILE), `${JSON.stringify({ version, archives: reports }, null, 2)}\n`);
  return reports;
}

/** Nothing reaches the output folder until every step has passed. */
export async function runRelease(root: string, plan: ReleasePlan): Promise<ReleaseReport> {
  const flavours = preflight(plan);
  const release: Release = { ...plan, root, work: mkdtempSync(join(tmpdir(), "coli-release-")) };
  const { version, out, work } = release;
  return discardingAfter(work, async () => {
    const built = await step("build", () => build(release, flavours));
    await step("audit", () => stageAndAudit(release, built));
    await step("pack", () =>
      mapConcurrently(plan.archives, availableParallelism(), (each) => packAndUnpack(release, each)),
    );
    const smoked = await step("smoke", () => smokeAll(release));
    const archives = await step("checksums", async () => writeChecksums(release, smoked));
    const files = deliver(work, [...archives.map(({ file }) => file), SUMS_FILE, REPORT_FILE], out);
    return { version, out, archives, files };
  });
}
