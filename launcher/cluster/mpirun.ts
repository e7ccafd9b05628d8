// Starts an engine's ranks through mpirun, and sees to it that none is left behind.
import { type ChildProcess, type ChildProcessByStdio, spawn, spawnSync } from "node:child_process";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Started, Starter } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import { log } from "../output.ts";
import { Obituary } from "./obituary.ts";

export interface Mpirun {
  readonly command: readonly string[];
  readonly dialect: "open-mpi" | "hydra";
  /** Such as "Open MPI 4.1.4". */
  readonly name: string;
}

export function findMpirun(): Mpirun {
  const [program = "mpirun", ...words] = process.env.COLI_MPIRUN?.match(/\S+/g) ?? [];
  const { error, stdout, stderr } = spawnSync(program, ["--version"], { encoding: "utf8", timeout: 30_000 });
  if (error)
    throw new Refusal(
      `--ranks needs ${program}, which could not be run: ${error.message}. Install Open MPI (on Debian, openmpi-bin), or name its mpirun in COLI_MPIRUN.`,
    );
  const command = [program, ...words];
  const version = /\d+\.\d+\S*/.exec(stdout)?.[0] ?? "";
  if (/Open ?(MPI|RTE)/.test(stdout)) return { command, dialect: "open-mpi", name: `Open MPI ${version}` };
  if (/HYDRA/.test(stdout)) return { command, dialect: "hydra", name: `MPICH ${version}` };
  const said = JSON.stringify(`${stdout}${stderr}`.trim().split("\n")[0]);
  throw new Refusal(`${program} is neither Open MPI's nor MPICH's: its version is ${said}. Name one in COLI_MPIRUN.`);
}

/**
 * Hydra ends a job whose input gets more than 64 kB ahead of its reader, as any snapshot or image does. Rank 0 is on
 * this machine, so its input goes round Hydra, through a named pipe. The job's end may kill the first rm, so TERM has its own.
 */
const FEED_RANK_0 = `folder=$(mktemp -d) && mkfifo "$folder/input" || exit
export RANK_0_INPUT="$folder/input"
exec 4<&0
(trap 'rm -rf "$folder"; exit' TERM; cat <&4 >"$RANK_0_INPUT" & wait; rm -rf "$folder") >/dev/null 2>&1 &
exec "$@" </dev/null 4<&-`;
const READ_AS_RANK_0 = '[ "$PMI_RANK" != 0 ] || exec <"$RANK_0_INPUT"; exec "$@"';

function shell(script: string): string[] {
  return ["/bin/sh", "-c", script, "coli"];
}

/** Ranks go round the machines, and are bound to no core, since each has a pool of threads. */
export function mpirunWords({ command, dialect }: Mpirun, ranks: number, hostfile: string | undefined): string[] {
  const hosts = (flag: string): string[] => (hostfile === undefined ? [] : [flag, resolve(hostfile)]);
  const common = [...command, "-n", `${ranks}`];
  if (dialect === "hydra")
    return [
      ...shell(FEED_RANK_0),
      ...common,
      ...hosts("-f"),
      "-ppn",
      "1",
      "-bind-to",
      "none",
      ...shell(READ_AS_RANK_0),
    ];
  // Hydra passes the whole environment on by itself.
  const isa = process.env.COLI_ISA ? ["-x", "COLI_ISA"] : [];
  return [...common, ...hosts("--hostfile"), "--map-by", "node:OVERSUBSCRIBE", "--bind-to", "none", ...isa];
}

/**
 * mpirun has a session of its own, since the terminal's Ctrl-C is the launcher's and would end the job. So that it can't
 * outlive the launcher, a shell beside it waits on a pipe. A line says that mpirun has gone. If the pipe closes without one,
 * rank 0 gets a second to save its history. Then the shell ends what is left of their process group.
 */
const LIFELINE = '(read -r line <&3 || sleep 1; kill 0) </dev/null >/dev/null 2>&1 & exec "$@" 3<&-';

/** mpirun gives its ranks a second or two between SIGTERM and SIGKILL, but waits for ever for a machine that has gone. */
const ENDING_MS = 5000;
/** Once a rank is lost, mpirun has this long to say why and end the others, before it is told to. */
const REPORT_MS = 3000;
/** An ssh that mpirun started may hold its stderr open after it. */
const LAST_WORDS_MS = 500;

function endOnce(child: ChildProcess, exited: Promise<unknown>): void {
  // At a second signal, mpirun would leave without its ranks.
  if (child.killed || !child.kill()) return;
  const timer = setTimeout(() => child.kill("SIGKILL"), ENDING_MS);
  void exited.then(() => clearTimeout(timer));
}

/** `mpirun` are the words ahead of the engine's. */
export function underMpirun(mpirun: readonly string[]): Starter {
  return (engine, env) => {
    const [program = "", ...words] = [...shell(LIFELINE), ...mpirun, ...engine];
    const child = spawn(program, words, {
      env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    }) as ChildProcessByStdio<Writable, Readable, Readable>;
    const lifeline = (child.stdio[3] as Writable).on("error", () => {});
    const exited = new Promise<[number | null, NodeJS.Signals | null]>((done) => {
      child.on("exit", (code, signal) => done([code, signal])).on("error", () => done([127, null]));
    });
    const stop = (): void => endOnce(child, exited);
    const obituary = new Obituary(log);
    const hear = (line: string): void => {
      obituary.read(line);
      if (line.startsWith("RANK_LOST ")) setTimeout(stop, REPORT_MS).unref();
    };
    const heard = new Promise((done) => createInterface(child.stderr).on("line", hear).on("close", done));
    const ended = exited.then(async ([code, signal]) => {
      await Promise.race([heard, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
      child.stderr.destroy();
      lifeline.end("\n");
      return obituary.cause(code, signal);
    });
    const overhear: Started["overhear"] = ({ fields }) => {
      if (fields[0] === "RANK_LOST") hear(fields.join(" "));
      if (fields[0] === "=") obituary.readHydra(fields.join(" "));
    };
    return { child, ended, stop, overhear };
  };
}
