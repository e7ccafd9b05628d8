import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { byteSize, type Metadata, type TensorInfo, writeGguf } from "./container.ts";

/** Named after all that it is made from, so that a file from other inputs is never reused. */
export function keptPath(scratch: string, label: string, inputs: unknown): string {
  return join(
    scratch,
    `${label}-${createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 8)}.gguf`,
  );
}

/** Writes the file unless it is there, and returns its path. */
export function ensureFile<Tensor extends TensorInfo>(
  path: string,
  metadata: Metadata,
  tensors: Tensor[],
  chunksOf: (tensor: Tensor) => Iterable<Uint8Array>,
): string {
  if (existsSync(path)) return path;
  const gigabytes = (tensors.reduce((sum, tensor) => sum + byteSize(tensor), 0) / 1e9).toFixed(1);
  log(`Writing ${path} (${gigabytes} GB)`);
  try {
    writeGguf(path, metadata, tensors, chunksOf);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`Cannot write ${path} (${messageOf(error)}). Give --scratch a folder with ${gigabytes} GB free.`);
  }
  return path;
}
