import { statSync } from "node:fs";
import { freemem, totalmem } from "node:os";
import { join } from "node:path";

const SHARE_OF_AVAILABLE = 0.88;

/** Measured: Node with the launcher loaded, and an engine's code, stacks and page rounding. */
const PROCESS_BYTES = 85e6;
/** Measured: a loaded tokenizer, for each byte of its file. */
const TOKENIZER_GROWTH = 22;

export function budgetBytes(ramGb: number | undefined): number {
  if (ramGb) return Math.round(ramGb * 1e9);
  // macOS counts its file cache as used, so its free memory says little.
  const available = process.platform === "darwin" ? totalmem() * 0.8 : freemem();
  return Math.round(SHARE_OF_AVAILABLE * Math.min(available, process.constrainedMemory() || Number.POSITIVE_INFINITY));
}

/** What the two processes take besides the model. */
export function overheadBytes(folder: string, usesTokenizer: boolean): number {
  const tokenizer = usesTokenizer ? statSync(join(folder, "tokenizer.json"), { throwIfNoEntry: false }) : undefined;
  return PROCESS_BYTES + TOKENIZER_GROWTH * (tokenizer?.size ?? 0);
}
