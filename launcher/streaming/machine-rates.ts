// The rates that a plan's speed rests on: saved ones, or else measured with an engine that is ready.
import { statSync } from "node:fs";
import { dirname } from "node:path";
import { z } from "zod";
import { canStart } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import { availableMemory } from "../memory.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import { modelFiles } from "./model-files.ts";
import { readerCount } from "./pipeline-settings.ts";
import { probeDisk, probeMemory } from "./probes.ts";
import { driveOf, Saved } from "./saved.ts";

/** The memory probe takes 1 GiB. */
const MEMORY_PROBE_BYTES = 1.25e9;
/** A drive's own cache holds a smaller file, so its rate is not the drive's. */
const TELLING_FILE_BYTES = 64e6;

export interface Rate {
  /** Null if it is not known, and then `remark` says why. */
  readonly bytes_per_s: number | null;
  readonly source: "measured" | "saved" | "given" | "none";
  readonly remark?: string | undefined;
}

export function describeRate({ bytes_per_s, source, remark }: Rate): string {
  if (bytes_per_s === null) return `not measured: ${remark}`;
  const age = source === "saved" ? ", measured earlier" : source === "given" ? ", as given" : "";
  return `${formatBytes(bytes_per_s)}/s${age}${remark ? ` (${remark})` : ""}`;
}

export type DriveRate = Rate & { readonly folder: string };

export interface MachineRates {
  readonly memory: Rate;
  /** Empty if nothing streams. */
  readonly drives: readonly DriveRate[];
}

/** With a remark, the rate holds for this run only. */
type Reading = { bytes_per_s: number; remark?: string | undefined };

/** `measure` is a string where it can't be done. */
async function obtain(saved: Saved<number>, again: boolean, measure: string | (() => Promise<Reading>)): Promise<Rate> {
  const earlier = saved.read();
  if (earlier && !again) return { bytes_per_s: earlier, source: "saved" };
  let remark = measure;
  if (typeof measure !== "string") {
    try {
      const reading = await measure();
      if (!reading.remark) saved.write(reading.bytes_per_s);
      return { ...reading, source: "measured" };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      remark = error.message.replace(/\.$/, "");
    }
  }
  return { bytes_per_s: earlier ?? null, source: earlier ? "saved" : "none", remark: String(remark) };
}

async function readDrive(engine: string, file: string, readers: number): Promise<Reading> {
  const small = statSync(file).size < TELLING_FILE_BYTES;
  const { bytes_per_s, direct } = await probeDisk(engine, file, { readers, ms: small ? 50 : 500 });
  if (!direct) return { bytes_per_s, remark: "direct reads are refused, so this may be the page cache's rate" };
  return { bytes_per_s, remark: small ? "on a small file, so this may be the rate of the drive's cache" : undefined };
}

/** Folders on one drive share its rate. Its largest shard stands for it. */
function filesByDrive(checkpoint: Checkpoint): Map<string, string | undefined> {
  const files = modelFiles(checkpoint).sort((a, b) => a.bytes - b.bytes);
  if (files.length === 0) return new Map([[driveOf(checkpoint.folder), undefined]]);
  return new Map(files.map(({ path }) => [driveOf(path), path]));
}

export async function machineRates(
  host: Host,
  checkpoint: Checkpoint,
  settings: Settings,
  { streams, again }: { readonly streams: boolean; readonly again: boolean },
): Promise<MachineRates> {
  // Every engine has the same probes. Looking for one takes time, so the saved rates come first.
  let engine: string | undefined;
  const ready = async (): Promise<string> => {
    const families = canStart(host.target()) ? [checkpoint.family, ...(await host.families())] : [];
    for (const family of families) engine ??= host.readyEngine(family);
    if (!engine) throw new Refusal("no engine is ready to measure it; `coli build` makes one");
    return engine;
  };
  const rate = z.number().positive();
  const { threads } = settings;
  const memory = await obtain(
    new Saved({ kind: "memory", threads }, rate),
    again,
    availableMemory() < MEMORY_PROBE_BYTES
      ? "too little memory is free to measure it"
      : async () => ({ bytes_per_s: await probeMemory(await ready(), threads) }),
  );
  const readers = Math.max(1, readerCount(settings));
  const drives: DriveRate[] = [];
  for (const [drive, file] of streams ? filesByDrive(checkpoint) : []) {
    const folder = file ? dirname(file) : checkpoint.folder;
    const measure = file ? async () => readDrive(await ready(), file, readers) : "there are no weights to read";
    drives.push({ folder, ...(await obtain(new Saved({ kind: "drive", drive, readers }, rate), again, measure)) });
  }
  return { memory, drives };
}
