// A release, cheap checks first: drift check, plan, build, pack, smoke, checksums.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { create } from "tar";
import { driftProblems, refuseDrift } from "../codegen/check/index.ts";
import { writeAtomically } from "../launcher/files.ts";
import { log } from "../launcher/output.ts";
import { buildEngines } from "../workspace/build.ts";
import { type ReleasePlan, snapshotPlan } from "./plan.ts";
import { smoke } from "./smoke.ts";
import { sha256, stage } from "./stage.ts";

export async function planRelease(root: string, out?: string): Promise<ReleasePlan> {
  refuseDrift(await driftProblems(root));
  return snapshotPlan(root, out);
}

/** Answers the files written. They reach the output folder only after every step has passed. */
export async function runRelease(root: string, { version, out, archives }: ReleasePlan): Promise<string[]> {
  const work = mkdtempSync(join(tmpdir(), "coli-release-"));
  try {
    for (const archive of archives) {
      const file = join(work, archive.file);
      await buildEngines(root, archive.engines);
      await stage(root, work, version, archive);
      await create({ file, cwd: work, gzip: true, portable: true }, [archive.folder]);
      const cases = await smoke(file, archive, join(work, `unpacked-${archive.target}`));
      log(
        `${archive.file}: ${archive.engines.length} families passed ${cases} oracle cases from the unpacked archive.`,
      );
    }
    for (const { file } of archives) writeAtomically(join(out, file), readFileSync(join(work, file)));
    writeAtomically(
      join(out, "SHA256SUMS.txt"),
      archives.map(({ file }) => `${sha256(join(out, file))}  ${file}\n`).join(""),
    );
    return [...archives.map(({ file }) => file), "SHA256SUMS.txt"].map((file) => join(out, file));
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
