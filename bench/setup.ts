import type { Host } from "../launcher/host.ts";

/** One build of coli. */
export interface Build {
  readonly host: Host;
  /** The Node script that starts it. */
  readonly launcher: string;
}

/** What all scenarios of a run share. */
export interface Setup {
  readonly packageRoot: string;
  readonly scratch: string;
  readonly local: Build;
  readonly archive?: Build | undefined;
  /** The bundled script that runs llama.cpp. */
  readonly peerScript: string;
  readonly rounds: number;
  readonly layers?: number | undefined;
  readonly threads?: number | undefined;
}
