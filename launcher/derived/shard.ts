// Hands an engine the derived tensors that its checkpoint lacks, as one more shard. The model's folder may be
// read-only, so the shard lies in a temporary one.
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { discardingAfter } from "../files.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Weight } from "../model/declarations.ts";
import { derive } from "./rules.ts";

export function lackedDerived({ inventory: { weights }, isStored }: Checkpoint): Weight[] {
  return weights.filter(({ derivation, view }) => derivation && !isStored(view.name));
}

function shardOf(weights: readonly Weight[], folder: string): Buffer {
  // Layers often ask for the same values, and a tokenizer is slow to read.
  const known = new Map<string, Uint8Array>();
  let end = 0;
  const tensors = weights.flatMap(({ derivation, view, rows, columns }) => {
    if (!derivation) return [];
    const key = JSON.stringify([derivation, view.shape]);
    const data = known.get(key) ?? derive(derivation, rows * columns, folder);
    known.set(key, data);
    end += data.length;
    return {
      name: view.name,
      entry: { dtype: "I64", shape: view.shape, data_offsets: [end - data.length, end] },
      data,
    };
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(tensors.map(({ name, entry }) => [name, entry]))));
  const length = new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer);
  return Buffer.concat([length, header, ...tensors.map(({ data }) => data)]);
}

/** `use` gets the engine's flags for the shard, which lasts until it is done. */
export async function withDerived<Result>(
  checkpoint: Checkpoint,
  use: (flags: readonly string[]) => Promise<Result>,
): Promise<Result> {
  const lacked = lackedDerived(checkpoint);
  // Missing or damaged weights are the graver news, and the engine tells it.
  const hasWeights = checkpoint.inventory.weights.some(({ view }) => checkpoint.isStored(view.name));
  if (lacked.length === 0 || !hasWeights) return use([]);

  const shard = shardOf(lacked, checkpoint.folder);
  const folder = mkdtempSync(join(tmpdir(), "coli-derived-"));
  return discardingAfter(folder, () => {
    const path = join(folder, "derived.safetensors");
    writeFileSync(path, shard);
    return use(["--derived", path]);
  });
}
