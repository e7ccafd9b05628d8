import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { afterAll, expect } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const INHERITED =
  /^(PATH|HOME|TMPDIR|CC|CMAKE_C_COMPILER_LAUNCHER|COLI_(SANITIZE|WERROR|TARGET|RUNNER)|WINE\w+|GLIBC_TUNABLES|TSAN_OPTIONS|ZIG_\w+|CCACHE_\w+)$/;

export interface Options {
  root?: string;
  env?: Record<string, string>;
}

/** The developer's own settings must not reach the product, and no run may teach another or write to a case. */
export function commandEnvironment(env: Record<string, string>) {
  const kept = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  return { ...kept, HF_HUB_OFFLINE: "1", COLI_USAGE: "off", COLI_CACHE_DIR: join(ROOT, "build/test-cache"), ...env };
}

export async function execute(executable: string, args: unknown[], { root = ROOT, env = {} }: Options = {}) {
  const child = spawn(executable, args.map(String), {
    cwd: root,
    env: commandEnvironment(env),
    stdio: ["ignore", "pipe", "pipe"],
  });
  const exited = new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject));
  const [stdout, stderr, status] = await Promise.all([text(child.stdout), text(child.stderr), exited]);
  return { status, stdout, stderr };
}

export type Result = Awaited<ReturnType<typeof execute>>;

export function coli(args: unknown[], options: Options = {}) {
  return execute(process.execPath, [join(options.root ?? ROOT, "bin/coli.js"), ...args], options);
}

export function coliGen(args: unknown[], options: Options = {}) {
  return execute(process.execPath, [join(options.root ?? ROOT, "bin/coli-gen.js"), ...args], options);
}

/** The JSON of a command that must succeed. */
export async function json(command: Promise<Result>) {
  const { status, stdout, stderr } = await command;
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** The message of a command that must fail cleanly. */
export async function refusal(command: Promise<Result>, expectedStatus = 1) {
  const { status, stderr } = await command;
  expect(status, stderr).toBe(expectedStatus);
  expect(stderr).not.toMatch(/^\s+at |Sanitizer/m);
  return stderr;
}

/** A folder that goes away after the file's tests. Its name has a space and an accent, as users' folders do. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "coli tést-"));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
