import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { Refusal } from "../../launcher/errors.ts";

/** An address may carry a token, and git repeats addresses in its errors. */
export function withoutCredentials(text: string): string {
  return text.replace(/(https?:\/\/)[^\s/]+@/g, "$1");
}

function run(cwd: string, args: readonly string[]): SpawnSyncReturns<string> {
  const env = { ...process.env, GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0" };
  return spawnSync("git", args, { cwd, env, encoding: "utf8", maxBuffer: 2 ** 28 });
}

/** What git prints, or nothing if it fails or isn't installed. */
export function askGit(cwd: string, args: readonly string[]): string | undefined {
  const { status, stdout } = run(cwd, args);
  return status === 0 ? stdout.trimEnd() : undefined;
}

export function git(cwd: string, args: readonly string[], wayOut = "Correct that, then run it again."): string {
  const { status, stdout, stderr, error } = run(cwd, args);
  if (status === 0) return stdout.trimEnd();
  throw new Refusal(
    withoutCredentials(`\`git ${args.join(" ")}\` failed:\n${error?.message ?? stderr.trim()}\n${wayOut}`),
  );
}

export function linesOf(text = ""): string[] {
  return text.split("\n").filter(Boolean);
}

/** A folder inside another project's repository doesn't count: those commits and tags are not its own. */
export function isRepository(root: string): boolean {
  const top = askGit(root, ["rev-parse", "--show-toplevel"]);
  return top !== undefined && realpathSync(top) === realpathSync(root);
}

/** The object of each ref on a remote, by the ref's full name. An annotated tag gives its commit. */
export function remoteRefs(
  root: string,
  remote: string,
  patterns: readonly string[],
  wayOut?: string,
): Map<string, string> {
  const rows = linesOf(git(root, ["ls-remote", remote, ...patterns], wayOut)).map((line) => line.split("\t"));
  return new Map(rows.map(([object = "", ref = ""]) => [ref.replace(/\^\{\}$/, ""), object]));
}
