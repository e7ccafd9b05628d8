// Asks the ranks where they are, and what their machines have.
import { statSync } from "node:fs";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { keyedFields } from "../engine/frames.ts";
import { EngineProcess } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import { readText } from "../files.ts";
import { LIMITS } from "../limits.ts";
import { availableMemory } from "../memory.ts";
import { underMpirun } from "./mpirun.ts";

/** A rank's machine. */
export interface RankHost {
  readonly host: string;
  /** Ranks on it, which share what it has. */
  readonly neighbours: number;
  readonly free_bytes: number;
  readonly total_bytes: number;
  readonly cores: number;
}

const LARGEST_HOSTFILE = 1 << 20;

/** The distinct hosts of Open MPI's `host [slots=N]` or MPICH's `host[:N]`. The rest of a line is for mpirun to judge. */
export function hostsIn(path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile() || stats.size > LARGEST_HOSTFILE)
    throw new Refusal(`--hostfile: ${path} is not a small text file. Write one with a host on each line.`);
  const words = readText(path).match(/^[ \t]*[^\s#]+/gm) ?? [];
  const hosts = new Set(words.map((word) => word.trim().replace(/^([^:]+):\d.*/, "$1")));
  if (hosts.size === 0)
    throw new Refusal(`--hostfile: ${path} names no host. Write one on each line, with this machine first.`);
  return [...hosts];
}

export function rankCount(ranks: number | undefined, hostfile: string | undefined): number {
  const hosts = hostfile === undefined ? 1 : hostsIn(hostfile).length;
  if (!ranks && hosts > LIMITS.ranks)
    throw new Refusal(`${hostfile} names ${hosts} hosts, but the limit is ${LIMITS.ranks} ranks. Pass --ranks.`);
  return ranks ?? hosts;
}

function shortName(host: string): string | undefined {
  return host.toLowerCase().split(".")[0];
}

/** mpirun waits for as long as ssh does, which may be for ever. */
async function askRanks(
  executable: string,
  mpirun: readonly string[],
  seconds: number,
): Promise<Readonly<Record<string, string>>> {
  const engine = new EngineProcess(executable, ["ranks", "--rank-timeout", `${seconds}`], underMpirun(mpirun));
  const late = sleep(1000 * seconds, undefined, { ref: false }).then(() => {
    throw new Refusal(
      `The ranks have not answered within ${seconds} s. Check that ssh reaches each host without a question, and that no firewall parts them; or raise --rank-timeout.`,
    );
  });
  try {
    const frame = await Promise.race([engine.expect(), late]);
    await Promise.race([engine.close(), late]);
    return keyedFields(frame);
  } finally {
    await engine.kill();
  }
}

/** `mpirun` are the words that will start the model too, so its ranks land on the same machines. */
export async function probeHosts(
  executable: string,
  mpirun: readonly string[],
  ranks: number,
  seconds: number,
): Promise<RankHost[]> {
  const fields = await askRanks(executable, mpirun, seconds);
  if (Number(fields.count) !== ranks)
    throw new Refusal(
      `mpirun was to start ${ranks} ranks, but the engine found ${fields.count ?? "none"}. Is it of another MPI than the engine was built with? Name the right one in COLI_MPIRUN.`,
    );
  const names = Array.from({ length: ranks }, (_, rank) => decodeURIComponent(fields[`host.${rank}`] ?? ""));
  if (shortName(names[0] ?? "") !== shortName(hostname()))
    throw new Refusal(
      `Rank 0 would run on ${names[0]}, but it reads and writes files of this machine, ${hostname()}. Put this machine first in the hostfile, or run coli on ${names[0]}.`,
    );
  // The launcher also knows the limit of its container or job, which an engine doesn't.
  const here = availableMemory();
  return names.map((host, rank) => ({
    host,
    neighbours: names.filter((name) => name === host).length,
    free_bytes: Math.min(Number(fields[`free.${rank}`]), host === names[0] ? here : Infinity),
    total_bytes: Number(fields[`total.${rank}`]),
    cores: Number(fields[`cores.${rank}`]),
  }));
}
