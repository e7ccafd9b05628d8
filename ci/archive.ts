// Runs an archive in dist/ on the machine that it is for: `node bin/run.js ci/archive.ts`. It needs no shell but
// Windows' own, so it is an entry point apart from ci/main.ts. The workflows set the three ARCHIVE_ variables.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { hostPlatform } from "../launcher/families.ts";
import { discardingAfter, readText } from "../launcher/files.ts";
import { log } from "../launcher/output.ts";
import { sha256 } from "../launcher/sha256.ts";
import type { Verdict } from "../launcher/verify/verify.ts";
import { unpack } from "../release/pack.ts";

const WINDOWS = process.platform === "win32";

function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Refusal(`${name} is not set. Set ARCHIVE_TARGET, ARCHIVE_VERSION and ARCHIVE_FAMILIES.`);
  return value;
}

function requireChecksum(dist: string, file: string): void {
  const lines = readText(join(dist, "SHA256SUMS.txt")).split(/\r?\n/);
  if (!lines.includes(`${sha256(readFileSync(join(dist, file)))}  ${file}`))
    throw new Refusal(`${file} doesn't match its checksum in SHA256SUMS.txt. Build it again.`);
}

function run(folder: string, command: string, args: readonly string[]): string {
  // Node starts a batch file only through cmd.exe. The words are our own, and none needs quotes.
  const [program, words] = command.endsWith(".cmd") ? ["cmd.exe", ["/d", "/c", command, ...args]] : [command, args];
  const { status, stdout, stderr, error } = spawnSync(program, words, { cwd: folder, encoding: "utf8" });
  if (status === 0) return stdout.trim();
  throw new Refusal(`\`${command} ${args.join(" ")}\` failed:\n${error?.message ?? stderr + stdout}`);
}

function requireVersion(what: string, reported: string | undefined, version: string): void {
  if (reported !== version) throw new Refusal(`${what} reports the version ${reported}, not ${version}.`);
}

async function runArchive(dist: string, target: string, version: string, ids: readonly string[]): Promise<void> {
  if (target !== hostPlatform())
    throw new Refusal(`This machine is ${hostPlatform()}, not ${target}. Correct its runner in workspace/targets.ts.`);
  const name = `coli-${version}-${target}`;
  const file = `${name}${WINDOWS ? ".zip" : ".tar.gz"}`;
  requireChecksum(dist, file);
  const scratch = mkdtempSync(join(tmpdir(), "coli-archive-"));
  await discardingAfter(scratch, async () => {
    await unpack(join(dist, file), scratch);
    const folder = join(scratch, name);
    const coli = (...args: string[]): string => run(folder, join("bin", WINDOWS ? "coli.cmd" : "coli"), args);
    requireVersion("coli", coli("--version"), version);
    const { cases }: { cases: Verdict[] } = JSON.parse(coli("verify", "--json"));
    const { families }: { families: { id: string; engine: string | null }[] } = JSON.parse(coli("info", "--json"));
    for (const id of ids) {
      const engine = families.find((family) => family.id === id)?.engine;
      const verdict = cases.find(({ family }) => family === id);
      if (!engine || !verdict) throw new Refusal(`${file} did not run the family ${id}.`);
      requireVersion(`The ${id} engine`, / version=(\S+)/.exec(run(folder, engine, ["info"]))?.[1], version);
      log(`ok    ${id} ${version} on ${target}, ${verdict.isa}`);
    }
  });
}

export async function main(root: string): Promise<void> {
  try {
    const ids = variable("ARCHIVE_FAMILIES").split(" ");
    await runArchive(join(root, "dist"), variable("ARCHIVE_TARGET"), variable("ARCHIVE_VERSION"), ids);
  } catch (error) {
    log(messageOf(error));
    process.exitCode = 1;
  }
}
