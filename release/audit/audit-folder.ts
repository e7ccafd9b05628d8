import { lstatSync, readdirSync, readFileSync, readlinkSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { executableName } from "../../launcher/families.ts";
import type { Platform } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import { auditBinary, type BinaryFacts } from "./audit-binary.ts";
import { buildPathProblems, readings } from "./paths.ts";

/** The part of an archive's plan that the audit reads. */
export interface AuditedArchive {
  readonly target: Platform;
  readonly engines: readonly { readonly id: string; readonly binary: string }[];
  readonly compiler: { readonly name: "zig" | "host" };
}

export interface FolderAudit {
  /** By path in the folder, such as libexec/NAME.exe. */
  readonly binaries: Record<string, BinaryFacts>;
  /** Each starts with a path in the folder. */
  readonly problems: string[];
}

/** Everything, in order, with forward slashes. Links are not followed. */
function entriesUnder(root: string, prefix = ""): { path: string; stats: Stats }[] {
  return readdirSync(join(root, prefix))
    .sort()
    .flatMap((name) => {
      const path = prefix + name;
      const stats = lstatSync(join(root, path));
      return [{ path, stats }, ...(stats.isDirectory() ? entriesUnder(root, `${path}/`) : [])];
    });
}

/** Audits an archive's one folder, staged or unpacked. */
export function auditArchiveFolder(
  folder: string,
  { target, engines, compiler }: AuditedArchive,
  buildPaths: readonly string[],
): FolderAudit {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    return { binaries: {}, problems: [`${folder} is not a folder; the archive for ${target} must hold one`] };
  }
  const rules = { target, portable: compiler.name === "zig", buildPaths };
  const planned = new Map(engines.map(({ id, binary }) => [`libexec/${executableName(binary, target)}`, id]));
  // Windows has no such bit to ask for, and as a host none to show.
  const needsBit = TARGETS[target].system !== "Windows" && process.platform !== "win32";
  const entries = entriesUnder(folder);
  const binaries: Record<string, BinaryFacts> = {};

  function* entryProblems(path: string, stats: Stats): Generator<string> {
    const file = join(folder, path);
    if (planned.has(path)) {
      if (!stats.isFile()) return yield "is a link or a folder; an engine must be a plain file";
      if (needsBit && !(stats.mode & 0o100)) {
        yield `has the mode ${(stats.mode & 0o777).toString(8)}; an engine needs its executable bit`;
      }
      const { facts, problems } = auditBinary(readFileSync(file), rules);
      binaries[path] = facts;
      yield* problems;
    } else if (path.startsWith("libexec/")) {
      yield `is not in the plan; for ${target}, libexec holds only ${[...planned.keys()].join(", ") || "nothing"}`;
    } else if (stats.isSymbolicLink()) yield* buildPathProblems([readlinkSync(file)], buildPaths);
    else if (stats.isFile()) yield* buildPathProblems(readings(readFileSync(file)), buildPaths);
  }

  const missing = [...planned]
    .filter(([wanted]) => !entries.some(({ path }) => path === wanted))
    .map(([path, id]) => `${path} is missing; the family ${id} is shipped for ${target}`);
  const found = entries.flatMap(({ path, stats }) => [...entryProblems(path, stats)].map((text) => `${path} ${text}`));
  return { binaries, problems: [...missing, ...found] };
}
