import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { Refusal } from "../errors.ts";
import { log, print, printJson } from "../output.ts";
import { type Entry, isRunning, listProcesses } from "../processes.ts";
import { real, whole } from "../setting-types.ts";
import { typedOption } from "../settings.ts";

/** A server saves its sessions before it exits. */
const DEFAULT_TIMEOUT_S = 30;
const POLL_MS = 25;
/** A killed process first gives back its memory, and finishes a read from a slow drive. */
const KILL_S = 10;

interface StopOptions {
  readonly port?: number;
  readonly timeout?: number;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

type Result = "would stop" | "stopped" | "killed" | "still running";

function unique(entries: readonly Entry[]): Entry[] {
  return entries.filter(({ pid }, index) => entries.findIndex((other) => other.pid === pid) === index);
}

/** Answers those that are left after so many seconds. */
async function signal(entries: readonly Entry[], name: NodeJS.Signals, seconds: number): Promise<readonly Entry[]> {
  for (const entry of entries) {
    try {
      if (isRunning(entry)) process.kill(entry.pid, name);
    } catch {
      // It has just ended, or is reported below as left.
    }
  }
  const deadline = performance.now() + 1000 * seconds;
  for (;;) {
    const left = entries.filter(isRunning);
    if (left.length === 0 || performance.now() > deadline) return left;
    await sleep(POLL_MS);
  }
}

async function end(entries: readonly Entry[], seconds: number): Promise<(readonly [Entry, Result])[]> {
  const stubborn = await signal(entries, "SIGTERM", seconds);
  const left = await signal(stubborn, "SIGKILL", KILL_S);
  return entries.map((entry) => [
    entry,
    left.includes(entry) ? "still running" : stubborn.includes(entry) ? "killed" : "stopped",
  ]);
}

async function stop({ port, timeout = DEFAULT_TIMEOUT_S, dryRun = false, json }: StopOptions): Promise<void> {
  const { running, stale } = listProcesses({ clear: !dryRun });
  const owners = unique(
    running.filter((entry) => entry.kind !== "engine" && (port === undefined || entry.port === port)),
  );
  const enginesIn = (entries: readonly Entry[]): Entry[] =>
    entries.filter(
      ({ kind, owner, ownerStarted }) =>
        kind === "engine" &&
        (port === undefined || owners.some(({ pid, started }) => pid === owner && started === ownerStarted)),
    );
  let results = [...owners, ...unique(enginesIn(running))].map((entry): readonly [Entry, Result] => [
    entry,
    "would stop",
  ]);
  if (!dryRun) {
    // Engines come last, since a server saves its sessions through its engine, and would restart it.
    const ended = await end(owners, timeout);
    const engines = unique(enginesIn([...running, ...listProcesses({ clear: true }).running]));
    results = [...ended, ...(await end(engines, timeout))];
    listProcesses({ clear: true });
  }

  const processes = results.map(([{ kind, pid, port, url, model }, result]) => ({
    kind,
    pid,
    port,
    url,
    model,
    result,
  }));
  if (json) printJson({ dry_run: dryRun, processes, stale });
  else if (processes.length === 0)
    log(`Nothing that coli started is running${port === undefined ? "" : ` on port ${port}`}.`);
  else
    for (const { kind, pid, url, model, result } of processes)
      print(`${result}: ${kind} ${pid}${url ? ` at ${url}` : ""}, ${model}`);
  const left = processes.filter(({ result }) => result === "still running").map(({ pid }) => pid);
  if (left.length > 0)
    throw new Refusal(
      `Process ${left.join(", ")} has not ended, perhaps because a drive hangs. Run \`coli stop\` again later.`,
    );
}

export function addStop(program: Command): void {
  program
    .command("stop")
    .description("end the servers, chats and engines that coli started for this user")
    .addOption(typedOption("--port <N>", "only the server on this port, and its engine", whole(1, 65535)))
    .addOption(
      typedOption(
        "--timeout <SECONDS>",
        `how long each may take before it is killed; by default ${DEFAULT_TIMEOUT_S}`,
        real(0, 1e6, "a number of seconds"),
      ),
    )
    .option("--dry-run", "only list them")
    .option("--json", "print one JSON value")
    .action(stop);
}
