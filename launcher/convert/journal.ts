// What an unfinished conversion is for, and how far the disk has it.
import { existsSync } from "node:fs";
import { z } from "zod";
import { readText } from "../files.ts";
import { changedFile } from "./source-files.ts";

const JOB = z.object({
  version: z.string(),
  quant: z.string(),
  shardSize: z.number(),
  source: z.record(z.string(), z.string()),
  /** The engine's digest of the output's headers. */
  layout: z.string(),
});

const JOURNAL = z.object({
  job: JOB,
  /** Bytes, counted through all the output's files in order. */
  flushed: z.number().int().min(0),
  /** Every file is whole, and some may have moved into place. */
  complete: z.boolean(),
});

export type Job = z.output<typeof JOB>;
export type Journal = z.output<typeof JOURNAL>;

export function readJournal(path: string): Journal | "missing" | "damaged" {
  if (!existsSync(path)) return "missing";
  const text = readText(path);
  try {
    return JOURNAL.parse(JSON.parse(text));
  } catch {
    return "damaged";
  }
}

/** Why `now` would not write the bytes that `before` began. */
export function difference(before: Job, now: Job): string | undefined {
  if (before.version !== now.version) return `coli ${before.version} began it, and this is ${now.version}`;
  if (before.quant !== now.quant) return `it was begun with --quant ${before.quant}`;
  if (before.shardSize !== now.shardSize) return `it was begun with --shard-size ${before.shardSize}`;
  const changed = changedFile(before.source, now.source);
  if (changed) return `the source's ${changed} has changed since`;
  return before.layout === now.layout ? undefined : "the engine that began it lays the tensors out differently";
}
