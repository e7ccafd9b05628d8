import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { freemem } from "node:os";
import { roomInCgroups } from "./cgroup.ts";

/** Free memory and what Activity Monitor calls cached files, from the output of macOS's vm_stat. */
export function availableInVmStat(report: string): number {
  const pageBytes = Number(/page size of (\d+) bytes/.exec(report)?.[1]);
  const counts = report.matchAll(/^(?:Pages free|Pages purgeable|File-backed pages):\s+(\d+)/gm);
  return [...counts].reduce((sum, [, pages]) => sum + Number(pages) * pageBytes, 0);
}

/** Bytes that can be taken without swapping, within a container's limit. On macOS, Node leaves the file cache out. */
export function availableMemory(): number {
  if (process.platform === "darwin") return availableInVmStat(execFileSync("/usr/bin/vm_stat", { encoding: "utf8" }));
  return Math.min(freemem(), process.platform === "linux" ? roomInCgroups() : Number.POSITIVE_INFINITY);
}

/** The most that this process has held. Linux's ru_maxrss starts from the memory of the parent that forked it. */
export function peakMemory(): number {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS * 1024;
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1]) * 1024;
}
