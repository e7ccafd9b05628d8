import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { which } from "zx";
import { Refusal } from "../launcher/errors.ts";
import { hostPlatform } from "../launcher/families.ts";
import type { Platform } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import type { Flavour } from "./engines.ts";
import { ZIG_VERSION } from "./targets.ts";

export const INSTALL_ZIG = `Install it with \`pipx install ziglang==${ZIG_VERSION}\`, or \`pip install ziglang==${ZIG_VERSION}\`.`;

export interface Zig {
  readonly executable: string;
  /** Its headers and runtime libraries' sources. */
  readonly lib: string;
  readonly version: string;
}

/** Its makers' Python package calls it python-zig, a wrapper that is too slow to start for each file. */
export function findZig(): Zig | undefined {
  const command = which.sync("zig", { nothrow: true }) ?? which.sync("python-zig", { nothrow: true });
  if (!command) return undefined;
  const report = execFileSync(command, ["env"], { encoding: "utf8", cwd: "/" });
  // A Zig literal; bytes outside ASCII are \xNN.
  const field = (name: string): string => {
    const literal = new RegExp(`\\.${name} = "(.*)",`).exec(report)?.[1];
    if (literal === undefined) throw new Refusal(`${command} is older than zig ${ZIG_VERSION}. ${INSTALL_ZIG}`);
    return decodeURIComponent(literal.replaceAll("%", "%25").replace(/\\(x|.)/g, (_, c) => (c === "x" ? "%" : c)));
  };
  return { executable: field("zig_exe"), lib: resolve("/", field("lib_dir")), version: field("version") };
}

export function requireZig(targets: readonly Platform[]): Zig {
  const zig = findZig();
  if (zig) return zig;
  throw new Refusal(
    `Building for ${targets.join(", ")} needs zig, which was not found. ${INSTALL_ZIG} \`--target ${hostPlatform()}\` works without it.`,
  );
}

/** zig for every target. Without it, the local compiler stands in if this machine's own is the only one. */
export function flavoursFor(targets: readonly Platform[]): Flavour[] {
  if (targets.some((target) => target !== hostPlatform())) requireZig(targets);
  else if (!findZig()) {
    log(`zig was not found, so these engines need this machine's C library or a newer one. ${INSTALL_ZIG}`);
    return [{}];
  }
  if (process.env.CC) log("CC does not apply to a --target, which zig builds.");
  return targets.map((target) => ({ target }));
}
