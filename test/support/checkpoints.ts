// Reads and rewrites checkpoints without the product's help.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Tensor {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly data: Uint8Array<ArrayBuffer>;
}

export const WEIGHTS = "model.safetensors";

export function readTensors(path: string): Tensor[] {
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString("utf8", 8, start));
  return Object.keys(header).map((name) => {
    const { dtype, shape, data_offsets: range } = header[name];
    return { name, dtype, shape, data: new Uint8Array(file.subarray(start + range[0], start + range[1])) };
  });
}

/** The header is not padded, so the data is seldom aligned. */
export function writeTensors(path: string, tensors: readonly Tensor[]): void {
  let end = 0;
  const entries = tensors.map(({ name, dtype, shape, data }) => {
    end += data.length;
    return [name, { dtype, shape, data_offsets: [end - data.length, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(header.length));
  writeFileSync(path, Buffer.concat([length, header, ...tensors.map(({ data }) => data)]));
}

export function copyOf(folder: string): string {
  const copy = mkdtempSync(`${folder}-`);
  cpSync(folder, copy, { recursive: true });
  return copy;
}

export function withTensors(folder: string, change: (tensors: Tensor[]) => Tensor[]): string {
  const copy = copyOf(folder);
  writeTensors(join(copy, WEIGHTS), change(readTensors(join(folder, WEIGHTS))));
  return copy;
}

export function withConfig(folder: string, changes: Record<string, unknown>): string {
  const copy = copyOf(folder);
  const path = join(copy, "config.json");
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...changes }, null, 2));
  return copy;
}

export const SHARDS = [1, 2, 3].map((number) => `model-0000${number}-of-00003.safetensors`) as [string, string, string];

/** Tensors are dealt in turn, which splits each expert over the shards. */
export function sharded(folder: string, { index }: { index: boolean }): string {
  const copy = copyOf(folder);
  const tensors = readTensors(join(folder, WEIGHTS));
  rmSync(join(copy, WEIGHTS));
  const homes = Object.fromEntries(tensors.map(({ name }, at) => [name, SHARDS[at % SHARDS.length]]));
  for (const shard of SHARDS) {
    writeTensors(
      join(copy, shard),
      tensors.filter(({ name }) => homes[name] === shard),
    );
  }
  if (index) writeFileSync(join(copy, `${WEIGHTS}.index.json`), JSON.stringify({ weight_map: homes }));
  return copy;
}
