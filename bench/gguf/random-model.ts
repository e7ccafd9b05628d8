import { type RandomBytes, seededBytes } from "../random.ts";
import { WORKLOAD } from "../workload.ts";
import { blockCount, TENSOR_TYPES } from "./container.ts";
import { ensureFile, keptPath } from "./kept-file.ts";
import { layoutOf, type PublishedConfig } from "./layout.ts";
import { randomBlocks, repeated } from "./random-blocks.ts";
import type { RandomTensor } from "./random-tensors.ts";

/** Small enough to stay in cache between generating, scaling and writing. */
const CHUNK_BYTES = 1 << 19;

/** Returns the path of a GGUF file of random weights, and writes it unless the scratch folder has it. */
export function ensureGguf<Geometry extends PublishedConfig>(scratch: string, geometry: Geometry): string {
  const { metadata, tensors } = layoutOf(geometry);
  const label = `${geometry.model_type}-${geometry.num_hidden_layers ?? geometry.text_config?.num_hidden_layers}-layers`;
  const path = keptPath(scratch, label, [geometry, WORKLOAD.seed, [metadata, tensors]]);
  const random = seededBytes(WORKLOAD.seed);
  return ensureFile(path, metadata, tensors, (tensor) => chunksOf(tensor, random));
}

function* chunksOf(tensor: RandomTensor, random: RandomBytes): Iterable<Uint8Array> {
  const { type, fill } = tensor;
  const step = Math.floor(CHUNK_BYTES / TENSOR_TYPES[type].blockBytes);
  for (let left = blockCount(tensor); left > 0; left -= step) {
    const blocks = Math.min(left, step);
    yield typeof fill === "string"
      ? repeated(fill === "ones" ? 1 : -1, blocks)
      : randomBlocks(random, type, blocks, fill.rms);
  }
}
