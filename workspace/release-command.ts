import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Refusal, UsageError } from "../launcher/errors.ts";
import { log, print, printJson } from "../launcher/output.ts";
import * as pipeline from "../release/pipeline.ts";
import {
  buildCandidate,
  type NextRelease,
  nextRelease,
  publishRelease,
  snapshotVersion,
} from "../release/publish/index.ts";
import { formatReport } from "../release/report.ts";
import { ignoreInGit } from "./ignored-folder.ts";
import { isProject } from "./overlay.ts";
import { selectTargets } from "./targets.ts";

export interface ReleaseOptions {
  readonly snapshot?: boolean;
  readonly target?: string[];
  readonly out?: string;
  readonly plan?: boolean;
  /** False with --no-publish. */
  readonly publish: boolean;
  readonly from?: string;
  readonly json?: boolean;
}

const EVERY_TARGET = "A published release has every target. Leave out --target, or pass --snapshot.";

function requireOneMode({ snapshot, plan, publish, from }: ReleaseOptions): void {
  const modes = {
    "--snapshot": snapshot,
    "--plan": plan && !snapshot,
    "--no-publish": !publish,
    "--from": from !== undefined,
  };
  const [first, second] = Object.entries(modes).flatMap(([flag, given]) => (given ? [flag] : []));
  if (second) throw new UsageError(`${first} and ${second} don't go together. Give one of them.`);
}

async function plannedVersion(root: string, { snapshot, target }: ReleaseOptions): Promise<NextRelease> {
  if (!snapshot && !target) return nextRelease(root);
  return { version: snapshotVersion(root), snapshot: true, reason: snapshot ? undefined : EVERY_TARGET };
}

async function planOrSnapshot(root: string, options: ReleaseOptions): Promise<void> {
  const { reason, ...next } = await plannedVersion(root, options);
  const plan = await pipeline.planRelease(root, { ...next, targets: options.target, out: options.out });
  if (reason) log(`This is a snapshot's plan. ${reason}`);
  if (options.plan) return printJson({ ...plan, reason });
  const report = await pipeline.runRelease(root, plan);
  if (options.json) printJson(report);
  else print(formatReport(report));
}

async function releaseInMode(root: string, options: ReleaseOptions): Promise<void> {
  requireOneMode(options);
  selectTargets(options.target);
  if (options.snapshot || options.plan) return planOrSnapshot(root, options);
  if (options.target) throw new Refusal(EVERY_TARGET);
  const out = resolve(options.out ?? join(root, "dist"));
  const outcome = options.publish
    ? await publishRelease(root, { pipeline, out, from: options.from })
    : await buildCandidate(root, { pipeline, out });
  if (options.json) return printJson(outcome);
  if (outcome.archives.length > 0) print(`${formatReport(outcome)}\n`);
  print(outcome.message);
}

export async function release(root: string, options: ReleaseOptions): Promise<void> {
  const dist = join(root, "dist");
  const existed = existsSync(dist);
  await releaseInMode(root, options);
  if (isProject(root) && !existed && existsSync(dist)) ignoreInGit(dist);
}
