// Makes one sentence of what mpirun prints when a rank dies. All else on its stderr is passed on.
import { constants } from "node:os";

/** Open MPI puts each of its messages between two of these. */
const RULE = /^-{60,}$/;
const SIGNALLED = /process rank (\d+) with PID \d+ on node (\S+) exited on signal (\d+)/;
const FAILED = /Process name: \[\S+[,@](\d+)\] Exit code: (\d+)/;
const UNFINISHED = /process rank (\d+) with PID \d+ on node (\S+) exiting improperly/;
/** The engine's own line, on a rank that has gone or is silent. */
const LOST = /^RANK_LOST Rank (\d+) on (\S+) (.*?)\.?$/;
const SAYS_NOTHING = /^Primary job terminated normally/;

function signalled(signal: number): string {
  const name = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `signal ${signal}`;
  return `was ended by ${name}${name === "SIGKILL" ? ", perhaps for lack of memory; lower --ram or --rank-ram" : ""}`;
}

export class Obituary {
  private message: string[] | undefined;
  /** From the most telling to the least: a rank that exits with 1 may only be reporting another. */
  private killed: string | undefined;
  private missed: string | undefined;
  private failed: string | undefined;

  constructor(private readonly passOn: (line: string) => void) {}

  read(line: string): void {
    const [, rank, host, what] = LOST.exec(line) ?? [];
    if (rank) this.missed ??= `lost rank ${rank} on ${host}, which ${what}`;
    else if (RULE.test(line)) {
      if (this.message) this.endMessage();
      else this.message = [];
    } else if (this.message) this.message.push(line);
    else this.passOn(line);
  }

  /** MPICH writes its report to stdout, and names the host but not the rank. */
  readHydra(line: string): void {
    const [, host] = /PID \d+ RUNNING AT (\S+)/.exec(line) ?? [];
    if (host) this.failed ??= `lost a rank on ${host}`;
  }

  /** Continues "The engine…", given how mpirun ended. Undefined if all went well. */
  cause(code: number | null, signal: NodeJS.Signals | null): string | undefined {
    this.endMessage();
    if (code === 0) return undefined;
    const ending = signal ? `was ended by ${signal}` : `exited with ${code}; \`coli cluster\` checks the hosts`;
    return this.killed ?? this.missed ?? this.failed ?? `lost its ranks: mpirun ${ending}`;
  }

  private endMessage(): void {
    const lines = this.message ?? [];
    this.message = undefined;
    const text = lines.join(" ").replace(/\s+/g, " ");
    const [, rank, host, signal] = SIGNALLED.exec(text) ?? UNFINISHED.exec(text) ?? [];
    const [, failed, code] = FAILED.exec(text) ?? [];
    if (rank)
      this.killed ??= `lost rank ${rank} on ${host}, which ${signal ? signalled(Number(signal)) : "left too early"}`;
    else if (failed) this.failed ??= `lost rank ${failed}, which exited with ${code}`;
    else if (!SAYS_NOTHING.test(text)) for (const line of lines) this.passOn(line);
  }
}
