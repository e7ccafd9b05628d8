import { closeSync, openSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { availableMemory } from "../memory.ts";
import { TOKENIZER, tokenizerFilesIn } from "../text/tokenizer-forms.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Weight } from "./declarations.ts";
import { type Format, type Scaled, weightBytes } from "./formats.ts";

const SHARE_OF_AVAILABLE = 0.88;

/** Measured: Node with the launcher loaded, and an engine's code, stacks and page rounding. */
const PROCESS_BYTES = 100e6;
/** Measured: mpirun, and MPI in rank 0. */
export const MPI_BYTES = 40e6;
/** What that leaves for readers and their blocks. It is all that a tiny model needs. */
export const STREAMING_ALLOWANCE = 2e6;
/** Measured: the most that both processes spend on a tensor's header, which is when all are in one shard. */
export const TENSOR_BYTES = 2400;
/** Measured: a loaded tokenizer, for each byte of its files. A tokenizer.json with merges is the wordiest form. */
const TOKENIZER_GROWTH = 22;
const TERSE_TOKENIZER_GROWTH = 33;

export function budgetBytes(ramGb: number | undefined, available?: number): number {
  return Math.round(ramGb ? ramGb * 1e9 : SHARE_OF_AVAILABLE * (available ?? availableMemory()));
}

/** The merges come last in a tokenizer.json. */
function lacksMerges(path: string, size: number): boolean {
  const tail = Buffer.alloc(Math.min(size, 64));
  const file = openSync(path, "r");
  try {
    readSync(file, tail, 0, tail.length, size - tail.length);
  } finally {
    closeSync(file);
  }
  return /"merges":\s*\[\s*\]/.test(tail.toString());
}

function loadedBytes(folder: string, name: string): number {
  const path = join(folder, name);
  const stats = statSync(path);
  if (!stats.isFile()) return 0;
  return stats.size * (name !== TOKENIZER || lacksMerges(path, stats.size) ? TERSE_TOKENIZER_GROWTH : TOKENIZER_GROWTH);
}

/** Without the headers: each expert's matrices, and their scales, unless the experts are stacked. */
export function tensorCount({ hasHeaders, tensorCount, inventory, storedFormat }: Checkpoint): number {
  if (hasHeaders) return tensorCount;
  return inventory.expertLayers.reduce((sum, { count, expert }) => {
    const [first, last] = [expert(0)[0], expert(count - 1)[0]] as [Weight, Weight];
    const each = typeof storedFormat(first) === "object" ? 6 : 3;
    return sum + (first.view.name === last.view.name ? 1 : count) * each;
  }, inventory.weights.length);
}

export function tokenizerBytes(folder: string): number {
  return tokenizerFilesIn(folder).reduce((sum, name) => sum + loadedBytes(folder, name), 0);
}

/** What the two processes take besides the model. */
export function overheadBytes(checkpoint: Checkpoint, usesTokenizer: boolean): number {
  return (
    PROCESS_BYTES + TENSOR_BYTES * tensorCount(checkpoint) + (usesTokenizer ? tokenizerBytes(checkpoint.folder) : 0)
  );
}

const READER_STACK_BYTES = 64e3;
/** A strip of rows, and the blocks that a direct read brings it in. */
const STRIP_BYTES = 2 * 2 ** 20;
/** As BAND_BYTES in transposed.c. */
const BAND_BYTES = 8 * 2 ** 20;

/** What a reader's stack and heap hold while this matrix of an expert passes through. */
export function stagingBytes(weight: Weight, stored: Format | Scaled, resident: Format | Scaled): number {
  const band = weight.view.transposed && stored !== resident ? BAND_BYTES : 0;
  return READER_STACK_BYTES + Math.min(2 * weightBytes(weight, stored), STRIP_BYTES + band);
}
