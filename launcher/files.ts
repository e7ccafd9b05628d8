import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import JSON5 from "json5";
import { messageOf, Refusal } from "./errors.ts";
import { LIMITS } from "./limits.ts";

/** UTF-8 text, without its byte-order mark. */
export function readText(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}

/** Reads a settings file as Python writes it: `Infinity` and `NaN` are numbers. */
export function readJsonObject(path: string): Record<string, unknown> {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) throw new Refusal(`${path} is missing. Check the folder, or download it again.`);
  if (size > LIMITS.configBytes) {
    throw new Refusal(`${path} has ${size} bytes; the limit is ${LIMITS.configBytes}. Is it the right file?`);
  }
  let value: unknown;
  try {
    value = JSON5.parse(readText(path));
  } catch (error) {
    const cause = messageOf(error).replace("JSON5: ", "");
    throw new Refusal(`${path} is not UTF-8 JSON (${cause}). Repair it or download it again.`);
  }
  if (!isRecord(value)) throw new Refusal(`${path} must hold a JSON object. Repair it or download it again.`);
  if (nestsPast(value, LIMITS.jsonDepth))
    throw new Refusal(`${path} has nesting past the limit of ${LIMITS.jsonDepth}. Is it the right file?`);
  return value;
}

function nestsPast(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => nestsPast(inner, depth - 1));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** With its parents. Node's own `recursive` never returns where a file system denies that a folder exists, as /proc does. */
export function makeFolder(path: string): void {
  if (existsSync(path)) return;
  // A drive that isn't there is its own parent.
  if (dirname(path) !== path) makeFolder(dirname(path));
  try {
    mkdirSync(path);
  } catch (error) {
    if (!existsSync(path))
      throw new Refusal(`Cannot create the folder ${path} (${messageOf(error)}). Choose another place.`);
  }
}

/** Windows refuses to rename or delete a file while another process has it open, as a virus scanner briefly does. */
const WHILE_IN_USE = { maxRetries: 10, retryDelay: 50 };

export function rename(from: string, to: string): void {
  for (let tries = 1; ; tries++) {
    try {
      renameSync(from, to);
      return;
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      const inUse = process.platform === "win32" && (code === "EPERM" || code === "EBUSY");
      if (!inUse || tries > WHILE_IN_USE.maxRetries) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, tries * WHILE_IN_USE.retryDelay);
    }
  }
}

export function writeAtomically(path: string, data: string | Uint8Array): void {
  makeFolder(dirname(path));
  const partial = `${path}.${process.pid}.partial`;
  try {
    writeFileSync(partial, data);
    rename(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
}

const temporaryFolders = new Set<string>();

function discard(folder: string): void {
  rmSync(folder, { recursive: true, force: true, ...WHILE_IN_USE });
  temporaryFolders.delete(folder);
}

/** Runs `use`, and then deletes `folder`, even if a signal ends the process first. */
export async function discardingAfter<Result>(folder: string, use: () => Promise<Result>): Promise<Result> {
  // On Windows the first listener's signal ends the process at once, so that listener discards for all.
  const interrupted = (signal: NodeJS.Signals): void => {
    for (const each of temporaryFolders) discard(each);
    process.kill(process.pid, signal);
  };
  temporaryFolders.add(folder);
  process.prependOnceListener("SIGINT", interrupted).prependOnceListener("SIGTERM", interrupted);
  try {
    return await use();
  } finally {
    process.off("SIGINT", interrupted).off("SIGTERM", interrupted);
    discard(folder);
  }
}
