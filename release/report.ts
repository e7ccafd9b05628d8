import type { Platform } from "../launcher/family-table.ts";
import { table } from "../launcher/output.ts";
import { formatBytes } from "../launcher/progress.ts";
import type { SkippedRun } from "./emulators.ts";
import type { SmokeResult } from "./smoke.ts";

export const REPORT_FILE = "release-report.json";
export const SUMS_FILE = "SHA256SUMS.txt";

export interface ArchiveReport {
  readonly target: Platform;
  readonly file: string;
  readonly bytes: number;
  readonly sha256: string;
  readonly families: readonly string[];
  /** Every archive is audited. One that `ran` also passed its oracle cases in each of `runs`. */
  readonly status: "ran" | "audited";
  readonly runs: readonly Omit<SmokeResult, "problems">[];
  readonly skipped: readonly SkippedRun[];
}

export interface ReleaseReport {
  readonly version: string;
  readonly out: string;
  readonly archives: readonly ArchiveReport[];
  /** Absolute. */
  readonly files: readonly string[];
}

function outcome({ runs, skipped }: ArchiveReport): string[] {
  return [
    ...runs.map(({ name, isa, cases }) => `ran ${cases} cases: ${name} (${isa})`),
    ...(runs.length > 0 ? [] : ["audited only; never run here"]),
    ...skipped.map(({ name, install }) => `not run under ${name}; it needs \`${install}\``),
  ];
}

export function formatReport({ archives, files }: Pick<ReleaseReport, "archives" | "files">): string {
  const rows = archives.flatMap((archive) => {
    const { target, families, bytes } = archive;
    const head = [target, String(families.length), formatBytes(bytes)];
    return outcome(archive).map((line, index) => [...(index === 0 ? head : ["", "", ""]), line]);
  });
  return [table([["Target", "Engines", "Size", "Checked"], ...rows]), "", ...files].join("\n");
}
