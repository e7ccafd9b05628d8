// What a plan needs of this machine, checked before anything compiles.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import type { Flavour } from "../workspace/engines.ts";
import { ZIG_VERSION } from "../workspace/targets.ts";
import { flavoursFor, INSTALL_ZIG } from "../workspace/zig.ts";
import { archiveDate } from "./pack.ts";
import type { ReleasePlan } from "./plan.ts";

export function requireWritable(out: string): void {
  let existing = out;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    if (!statSync(existing).isDirectory()) throw new Error();
    accessSync(existing, constants.W_OK);
  } catch {
    throw new Refusal(`${existing} is not a folder that can be written to. Choose another --out.`);
  }
}

/** A snapshot makes do with what is installed, and says so. A published release has every check, and one compiler. */
function requireEveryTool({ archives }: ReleasePlan): void {
  for (const { target, compiler, skipped } of archives) {
    if (compiler.version !== ZIG_VERSION)
      throw new Refusal(`A release is built by zig ${ZIG_VERSION}, not ${compiler.version}. ${INSTALL_ZIG}`);
    for (const { name, install } of skipped)
      throw new Refusal(`A release runs ${target} under ${name}. Install it with \`${install}\`, or pass --snapshot.`);
  }
}

/** Answers how each archive's engines are built. */
export function preflight(plan: ReleasePlan): Flavour[] {
  requireWritable(plan.out);
  archiveDate();
  const flavours = flavoursFor(plan.archives.map(({ target }) => target));
  if (!plan.snapshot) requireEveryTool(plan);
  return flavours;
}
