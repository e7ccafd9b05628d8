import { join, resolve } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import { hostPlatform } from "../launcher/families.ts";
import { readJsonObject } from "../launcher/files.ts";
import { version } from "../package.json";
import type { Engine } from "../workspace/engines.ts";

/** Everything that a release will do, as data. */
export interface ReleasePlan {
  readonly version: string;
  readonly out: string;
  readonly archives: readonly ArchivePlan[];
}

export interface ArchivePlan {
  readonly target: string;
  /** The one folder inside it. */
  readonly folder: string;
  readonly file: string;
  readonly engines: readonly Engine[];
}

export function snapshotPlan(root: string, out = join(root, "dist")): ReleasePlan {
  const target = hostPlatform();
  const engines = readJsonObject(join(root, "generated/release/engines.json"))[target] as Engine[] | undefined;
  if (!engines) throw new Refusal(`${target} is not a release target, so this machine has no archive to pack.`);
  const snapshot = `${version}-snapshot`;
  const folder = `coli-${snapshot}-${target}`;
  return { version: snapshot, out: resolve(out), archives: [{ target, folder, file: `${folder}.tar.gz`, engines }] };
}
