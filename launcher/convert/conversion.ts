// Drives an engine's `convert` (native/runtime/model/convert.h), and keeps the journal that lets it resume.
import { statSync } from "node:fs";
import { withDerived } from "../derived/shard.ts";
import { engineFlags } from "../engine/client.ts";
import { keyedFields } from "../engine/frames.ts";
import { EngineProcess } from "../engine/process.ts";
import { messageOf, Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Quant } from "../model/formats.ts";
import { log } from "../output.ts";
import { formatBytes, Progress } from "../progress.ts";
import { driveFlags } from "../streaming/drives.ts";
import type { Destination, OutputFile } from "./destination.ts";
import type { Job } from "./journal.ts";
import { changedFile, companionsOf, sourceStamps } from "./source-files.ts";

export interface ConversionOptions {
  readonly quant: Quant;
  /** In GB. */
  readonly shardSize: number;
  readonly threads: number | undefined;
  readonly restart: boolean;
  /** Keeps the draft head, if there is one. */
  readonly mtp: boolean;
}

interface Layout {
  readonly files: readonly OutputFile[];
  readonly bytes: number;
  readonly tensorBytes: number;
  readonly digest: string;
}

interface Conversion {
  readonly checkpoint: Checkpoint;
  readonly destination: Destination;
  readonly engine: EngineProcess;
  readonly layout: Layout;
  readonly job: Job;
}

const HOW_TO_RESUME = "The same command resumes the conversion.";

async function readLayout(engine: EngineProcess): Promise<Layout> {
  const files: OutputFile[] = [];
  let frame = await engine.expect();
  for (; frame.fields[0] === "FILE"; frame = await engine.expect())
    files.push({ name: String(frame.fields[1]), bytes: Number(frame.fields[2]) });
  const { tensor_bytes, digest } = keyedFields(frame);
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  return { files, bytes, tensorBytes: Number(tensor_bytes), digest: String(digest) };
}

/** Leaves only what can be trusted of an earlier run, and answers where that ends. */
async function prepare({ checkpoint, destination, layout, job }: Conversion, flushed: number): Promise<number> {
  const start = destination.intact(layout.files, flushed);
  // In this order, a kill leaves no journal that vouches for another job's bytes, and a full disk gets room for one.
  destination.cutAt(layout.files, start);
  const companionBytes = companionsOf(checkpoint).reduce((sum, path) => sum + statSync(path).size, 0);
  destination.requireRoom(layout.bytes - start + companionBytes);
  await destination.record({ job, flushed: start, complete: false });
  return start;
}

async function writeTensors({ destination, engine, layout, job }: Conversion, start: number): Promise<void> {
  if (start > 0) log(`Resuming after ${formatBytes(start)}.`);
  const progress = new Progress("Converting", layout.bytes, start);
  engine.send(`START ${start}`);
  try {
    for (let written = start, flushed = start; flushed < layout.bytes; ) {
      const { fields } = await engine.expect();
      progress.advance(Number(fields[1]) - written);
      written = Number(fields[1]);
      if (fields[0] !== "FLUSHED") continue;
      flushed = written;
      await destination.record({ job, flushed, complete: false });
    }
  } finally {
    progress.finish();
  }
}

async function resumably(conversion: Conversion, work: () => Promise<void>): Promise<void> {
  const interrupted = (signal: NodeJS.Signals): void => {
    log(`\nInterrupted. ${HOW_TO_RESUME}`);
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", interrupted);
  try {
    await work();
  } catch (error) {
    await conversion.engine.kill();
    throw new Refusal(`${messageOf(error)} ${HOW_TO_RESUME}`);
  } finally {
    process.off("SIGINT", interrupted);
  }
}

async function complete(conversion: Conversion, restart: boolean): Promise<void> {
  const { checkpoint, destination, layout, job } = conversion;
  const flushed = destination.flushedFor(job, restart);
  if (destination.isComplete) return;
  const start = await prepare(conversion, flushed);
  await resumably(conversion, async () => {
    await writeTensors(conversion, start);
    await destination.copyIn(companionsOf(checkpoint));
  });
  const changed = changedFile(job.source, sourceStamps(checkpoint));
  if (changed) throw new Refusal(`The source's ${changed} changed during the conversion. Run it again with --restart.`);
  await destination.record({ job, flushed: layout.bytes, complete: true });
}

/** Answers the bytes of the converted tensors. */
export async function convertInto(
  host: Host,
  checkpoint: Checkpoint,
  destination: Destination,
  { quant, shardSize, threads, restart, mtp }: ConversionOptions,
): Promise<number> {
  const executable = await host.engine(checkpoint.family);
  const source = sourceStamps(checkpoint);
  const flags = engineFlags({
    model: checkpoint.folder,
    quant,
    threads,
    ...(mtp && { mtp, draft: 1 }),
    out: destination.unfinished,
    "shard-bytes": Math.ceil(shardSize * 1e9),
  });
  return withDerived(checkpoint, async (derived) => {
    destination.create();
    const engine = new EngineProcess(executable, ["convert", ...flags, ...driveFlags(checkpoint.drives), ...derived]);
    try {
      const layout = await readLayout(engine);
      const job = { version: host.version, quant, shardSize, source, layout: layout.digest };
      await complete({ checkpoint, destination, engine, layout, job }, restart);
      await destination.publish();
      await engine.close();
      return layout.tensorBytes;
    } finally {
      // An engine that ends by itself takes its lock file along.
      await engine.close().catch(() => {});
      destination.tidy();
    }
  });
}
