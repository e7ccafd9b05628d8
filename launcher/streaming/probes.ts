// The engine's measurements of the machine.
import { engineFlags } from "../engine/client.ts";
import { askEngine } from "../engine/process.ts";

export interface DiskRate {
  readonly bytes_per_s: number;
  /** False where the file system refuses direct reads: the rate may then be the page cache's. */
  readonly direct: boolean;
}

export type DiskProbe = { readonly readers?: number; readonly block?: number; readonly ms?: number };

export async function probeDisk(engine: string, file: string, probe: DiskProbe = {}): Promise<DiskRate> {
  const { bytes_per_s, direct } = await askEngine(engine, ["disk", ...engineFlags({ file, ...probe })]);
  return { bytes_per_s: Number(bytes_per_s), direct: direct === "1" };
}

/** Bytes a second. */
export async function probeMemory(engine: string, threads: number | undefined): Promise<number> {
  return Number((await askEngine(engine, ["bandwidth", ...engineFlags({ threads })])).bytes_per_s);
}
