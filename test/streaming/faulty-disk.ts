// Drives faults.c, which needs glibc's loader and an engine that runs natively.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { execute } from "../support/commands.ts";

const hasGlibc = "glibcVersionRuntime" in (process.report.getReport() as { header: object }).header;
export const CAN_INJECT = hasGlibc && !process.env.COLI_RUNNER;

export const ALWAYS = 1000;
export const FOREVER = Number.MAX_SAFE_INTEGER;
export const INSTEAD = { killEngine: 1, killLauncher: 2, interrupt: 3 };

/** In the order of faults.c. */
const SOUND = {
  seed: 0,
  /** Of a thousand reads, so many are short, meet EINTR, meet EIO, or take up to a millisecond. */
  shortened: 0,
  interrupted: 0,
  failing: 0,
  slow: 0,
  /** From this read on, so many meet EIO. */
  firstFailure: 0,
  failures: 0,
  noDirectOpen: 0,
  noDirectRead: 0,
  /** Bytes that can be written before the disk is full, or something happens `instead`. */
  room: FOREVER,
  instead: 0,
  /** Once so many bytes are written, fsync meets EIO. */
  failingSync: 0,
};
const COUNTERS = ["reads", "injected", "written", "synced"] as const;
const FIRST_COUNTER = Object.keys(SOUND).length;

export type Faults = Partial<typeof SOUND>;

export async function compileFaults(folder: string): Promise<void> {
  const words = ["-shared", "-fPIC", "-o", join(folder, "faults.so"), "test/streaming/faults.c", "-ldl"];
  const { status, stderr } = await execute(process.env.CC ?? "cc", words);
  expect(status, stderr).toBe(0);
}

export class FaultyDisk {
  private readonly path: string;
  /** For a launcher, or around the start of an engine. */
  readonly env: Record<string, string>;

  /** `folder` has the compiled library. Only files whose path contains `only` are faulty. */
  constructor(folder: string, faults: Faults = {}, only = ".safetensors") {
    this.path = join(mkdtempSync(join(folder, "disk-")), "faults");
    const name = Buffer.alloc(256);
    name.write(only);
    writeFileSync(this.path, Buffer.concat([Buffer.alloc(8 * (FIRST_COUNTER + COUNTERS.length)), name]));
    this.set(faults);
    // LD_PRELOAD takes no path with a space. gcc's AddressSanitizer would insist on being loaded first.
    const COLI_RUNNER = "env LD_PRELOAD=faults.so ASAN_OPTIONS=verify_asan_link_order=0";
    this.env = { COLI_RUNNER, LD_LIBRARY_PATH: folder, FAULTS: this.path };
  }

  /** Replaces the faults. The counters go on. */
  set(faults: Faults): void {
    writeFileSync(this.path, BigInt64Array.from(Object.values({ ...SOUND, ...faults }), BigInt), { flag: "r+" });
  }

  /** `synced` is what `written` was at the last fsync. */
  count(counter: (typeof COUNTERS)[number]): number {
    return Number(readFileSync(this.path).readBigInt64LE(8 * (FIRST_COUNTER + COUNTERS.indexOf(counter))));
  }
}
