import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { Refusal } from "../launcher/errors.ts";
import type { Verdict } from "../launcher/verify/verify.ts";
import { capture } from "../workspace/shell.ts";
import type { ArchivePlan } from "./plan.ts";

/** Unpacks the archive into `folder`, away from the checkout, and runs every family's oracle cases from it. */
export async function smoke(file: string, archive: ArchivePlan, folder: string): Promise<number> {
  mkdirSync(folder);
  await extract({ file, cwd: folder });
  // As a user would have it: Node, and none of this shell's settings.
  const env = { PATH: process.env.PATH, TMPDIR: folder };
  const coli = join(folder, archive.folder, "bin/coli");
  const result = await capture({ cwd: folder, env })`${coli} verify --json`;
  const cases: Verdict[] = result.stdout ? JSON.parse(result.stdout).cases : [];
  const problems = [
    ...cases.filter(({ passed }) => !passed).map((verdict) => `${verdict.case}: ${verdict.problem}`),
    ...archive.engines
      .filter(({ id }) => !cases.some(({ family }) => family === id))
      .map(({ id }) => `${id} did not run`),
  ];
  if (result.ok && problems.length === 0) return cases.length;
  throw new Refusal(
    `${archive.file} fails its smoke test, so nothing was released:\n${[...problems, result.stderr.trim()].join("\n")}`,
  );
}
