// Checks of an unpacked archive that need no emulator, so they hold for every target.
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ProcessOutput } from "zx";
import { filesUnder } from "../codegen/tree.ts";
import type { FamilySummary } from "../launcher/families.ts";
import { readJsonObject } from "../launcher/files.ts";
import { sha256 } from "../launcher/sha256.ts";
import { capture } from "../workspace/shell.ts";
import type { ArchivePlan } from "./plan.ts";

/** A wrong kernel may never return. */
const TIMEOUT = "20m";

/** Runs the archive's launcher as a user would have it: Node, and none of this shell's settings. */
export function runLauncher(
  folder: string,
  args: readonly string[],
  variables: Readonly<Record<string, string>> = {},
): Promise<ProcessOutput> {
  const cwd = dirname(folder);
  const env = { PATH: process.env.PATH, TMPDIR: cwd, ...variables };
  return capture({ cwd, env, timeout: TIMEOUT })`${join(folder, "bin/coli")} ${args}`;
}

export function manifestProblems(folder: string): string[] {
  if (!existsSync(join(folder, "manifest.json"))) return ["manifest.json is missing"];
  const listed = readJsonObject(join(folder, "manifest.json")).files as Record<string, string>;
  const present = filesUnder(folder, ".").map((path) => path.slice("./".length));
  return [...new Set([...Object.keys(listed), ...present])].flatMap((path) => {
    if (!present.includes(path)) return [`${path} is in the manifest, but not in the archive`];
    const intact = path === "manifest.json" || listed[path] === sha256(readFileSync(join(folder, path)));
    return intact ? [] : [`${path} is not the file that the manifest lists`];
  });
}

/** Asks the bundled dispatch itself where each family's engine is. */
export async function dispatchProblems(folder: string, { target, engines }: ArchivePlan): Promise<string[]> {
  const result = await runLauncher(folder, ["info", "--json"]);
  if (!result.ok) return [`the launcher does not start: ${result.stderr.trim()}`];
  const families: (FamilySummary & { engine: string | null })[] = JSON.parse(result.stdout).families;
  const shipped = families.filter(({ platforms }) => platforms.includes(target));
  return [
    ...shipped
      .filter(({ engine }) => !engine)
      .map(({ id, binary }) => `dispatch names ${binary} for the family ${id}, but libexec lacks it`),
    ...engines
      .filter(({ binary }) => !shipped.some((family) => family.binary === binary))
      .map(({ binary }) => `libexec has ${binary}, but dispatch never names it`),
  ];
}
