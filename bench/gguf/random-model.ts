import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { type RandomBytes, seededBytes } from "../random.ts";
import { type Geometry, modelName, WORKLOAD } from "../workload.ts";
import { blockCount, byteSize, TENSOR_TYPES, writeGguf } from "./container.ts";
import { metadataOf, type RandomTensor, tensorsOf } from "./layout.ts";
import { ones, randomBlocks } from "./random-blocks.ts";

/** Small enough to stay in cache between generating, scaling and writing. */
const CHUNK_BYTES = 1 << 19;

/** Returns the path of a GGUF file of random weights, and writes it unless the scratch folder has it. */
export function ensureGguf(scratch: string, geometry: Geometry): string {
  const metadata = metadataOf(geometry);
  const tensors = tensorsOf(geometry);
  const path = join(scratch, `${modelName(geometry, [metadata, tensors])}.gguf`);
  if (existsSync(path)) return path;
  const gigabytes = (tensors.reduce((sum, tensor) => sum + byteSize(tensor), 0) / 1e9).toFixed(1);
  log(`Writing ${path} (${gigabytes} GB)`);
  const random = seededBytes(WORKLOAD.seed);
  try {
    writeGguf(path, metadata, tensors, (tensor) => chunksOf(tensor, random));
  } catch (error) {
    throw new Refusal(`Cannot write ${path} (${messageOf(error)}). Give --scratch a folder with ${gigabytes} GB free.`);
  }
  return path;
}

function* chunksOf(tensor: RandomTensor, random: RandomBytes): Iterable<Uint8Array> {
  const step = Math.floor(CHUNK_BYTES / TENSOR_TYPES[tensor.type].blockBytes);
  for (let left = blockCount(tensor); left > 0; left -= step) {
    const blocks = Math.min(left, step);
    yield tensor.fill === "ones" ? ones(blocks) : randomBlocks(random, tensor.type, blocks, tensor.fill.rms);
  }
}
