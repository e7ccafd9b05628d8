// The user's registry of the processes that coli started: a file for each, with its pid and the time that it started.
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { messageOf } from "./errors.ts";
import { readText, writeAtomically } from "./files.ts";
import { log } from "./output.ts";
import { sha256 } from "./sha256.ts";
import { stateFolder } from "./streaming/history-path.ts";

const entrySchema = z.object({
  kind: z.enum(["server", "engine", "chat"]),
  pid: z.int32().min(1),
  port: z.int().optional(),
  url: z.string().optional(),
  /** Its folder. */
  model: z.string(),
  started: z.string(),
  /** The process that registered it. */
  owner: z.int32(),
  ownerStarted: z.string().optional(),
});

export type Entry = z.infer<typeof entrySchema>;

/** A pid means something on one machine and in one container, and these may share a home folder. */
export function registryFolder(): string {
  const container = process.platform === "linux" ? readlinkSync("/proc/self/ns/pid") : "";
  return join(stateFolder(), "processes", sha256(`${hostname()}\0${container}`).slice(0, 16));
}

function askSystem(pid: number): string | undefined {
  if (process.platform === "linux") {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
    // The program's name may hold anything. After it come the state and, 19 fields on, the ticks since the boot.
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
    return fields[0] === "Z" ? undefined : `${boot} ${fields[19]}`;
  }
  const options = { encoding: "utf8", stdio: "pipe", windowsHide: true } as const;
  if (process.platform === "win32") {
    const script = `(Get-Process -Id ${pid} -ErrorAction Stop).StartTime.ToFileTimeUtc()`;
    return execFileSync("powershell.exe", ["-NoProfile", "-NonInteractive", "-Command", script], options).trim();
  }
  const env = { TZ: "UTC", LC_ALL: "C" };
  const line = execFileSync("/bin/ps", ["-o", "state=", "-o", "lstart=", "-p", `${pid}`], { ...options, env }).trim();
  return line.startsWith("Z") ? undefined : line.replace(/^\S+\s+/, "");
}

function isOurs(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** It tells a process from a later one with its pid. Undefined if this user has no such process running. */
export function startTimeOf(pid: number): string | undefined {
  try {
    return isOurs(pid) ? askSystem(pid) : undefined;
  } catch (error) {
    if (isOurs(pid)) throw error;
    return undefined;
  }
}

export function isRunning({ pid, started }: Entry): boolean {
  return startTimeOf(pid) === started;
}

let ownerStarted: string | undefined;

/** Makes a process known to `coli stop` and `coli chat`, and answers the function that takes that back. It never throws. */
export function registerProcess(described: Omit<Entry, "started" | "owner" | "ownerStarted">): () => void {
  try {
    const started = startTimeOf(described.pid);
    if (!started) return () => {};
    const path = join(registryFolder(), `${described.pid}-${randomUUID()}.json`);
    ownerStarted ??= described.pid === process.pid ? started : startTimeOf(process.pid);
    writeAtomically(path, `${JSON.stringify({ ...described, started, owner: process.pid, ownerStarted })}\n`);
    const forget = (): void => {
      process.off("exit", forget);
      remove(path);
    };
    // An engine that outlives us must stay listed.
    if (described.pid === process.pid) process.on("exit", forget);
    return forget;
  } catch (error) {
    // An engine ends with its parent anyway.
    if (described.kind !== "engine")
      log(`\`coli stop\` won't know this ${described.kind}: ${messageOf(error)} XDG_STATE_HOME moves its registry.`);
    return () => {};
  }
}

function remove(path: string): void {
  try {
    rmSync(path, { force: true });
  } catch {
    // It stays as a stale entry, which harms nothing.
  }
}

function readEntry(path: string): Entry | undefined {
  try {
    return entrySchema.parse(JSON.parse(readText(path)));
  } catch {
    return undefined;
  }
}

/** Those that still run, and how many entries are damaged or name a process that has ended. `clear` deletes those. */
export function listProcesses({ clear }: { clear: boolean }): { running: Entry[]; stale: number } {
  const folder = registryFolder();
  const names = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".json")) : [];
  const running = names.sort().flatMap((name) => {
    const entry = readEntry(join(folder, name));
    if (entry && isRunning(entry)) return entry;
    if (clear) remove(join(folder, name));
    return [];
  });
  return { running, stale: names.length - running.length };
}
