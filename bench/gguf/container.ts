import { closeSync, fsyncSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";

const VERSION = 3;
const ALIGNMENT = 32;
const VALUE_TYPES = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 } as const;

export const TENSOR_TYPES = {
  F32: { id: 0, blockValues: 1, blockBytes: 4 },
  Q4_0: { id: 2, blockValues: 32, blockBytes: 18 },
  Q8_0: { id: 8, blockValues: 32, blockBytes: 34 },
  Q6_K: { id: 14, blockValues: 256, blockBytes: 210 },
} as const;

export type TensorType = keyof typeof TENSOR_TYPES;
export type Metadata = Record<
  string,
  string | string[] | { uint32: number } | { float32: number } | { int32s: number[] }
>;

export interface TensorInfo {
  name: string;
  type: TensorType;
  /** In GGUF's order: the length of a row comes first. */
  shape: [number, ...number[]];
}

export function blockCount({ name, type, shape }: TensorInfo): number {
  const { blockValues } = TENSOR_TYPES[type];
  if (shape[0] % blockValues !== 0) throw new RangeError(`${name}: ${type} needs rows in multiples of ${blockValues}`);
  return shape.reduce((product, size) => product * size) / blockValues;
}

export function byteSize(tensor: TensorInfo): number {
  return blockCount(tensor) * TENSOR_TYPES[tensor.type].blockBytes;
}

/**
 * Streams a GGUF file, which appears under `path` only when it is complete. The temporary name is fixed so that the
 * next run overwrites the gigabytes that an interrupted one left.
 */
export function writeGguf<Tensor extends TensorInfo>(
  path: string,
  metadata: Metadata,
  tensors: Tensor[],
  chunksOf: (tensor: Tensor) => Iterable<Uint8Array>,
): void {
  const partial = `${path}.partial`;
  const file = openSync(partial, "w");
  try {
    try {
      writePadded(file, [header(metadata, tensors)]);
      for (const tensor of tensors) writePadded(file, chunksOf(tensor));
      // Write-back would otherwise compete with the first measurement.
      fsyncSync(file);
    } finally {
      closeSync(file);
    }
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
}

function writePadded(file: number, chunks: Iterable<Uint8Array>): void {
  let size = 0;
  for (const chunk of chunks) {
    writeFileSync(file, chunk);
    size += chunk.length;
  }
  writeFileSync(file, Buffer.alloc(aligned(size) - size));
}

function header(metadata: Metadata, tensors: TensorInfo[]): Buffer {
  const entries = Object.entries(metadata);
  const parts: Buffer[] = [Buffer.from("GGUF"), uint32(VERSION), uint64(tensors.length), uint64(entries.length)];
  for (const [key, value] of entries) parts.push(string(key), ...taggedValue(value));
  let offset = 0;
  for (const tensor of tensors) {
    parts.push(string(tensor.name), uint32(tensor.shape.length), ...tensor.shape.map(uint64));
    parts.push(uint32(TENSOR_TYPES[tensor.type].id), uint64(offset));
    offset += aligned(byteSize(tensor));
  }
  return Buffer.concat(parts);
}

function taggedValue(value: Metadata[string]): Buffer[] {
  if (typeof value === "string") return [uint32(VALUE_TYPES.string), string(value)];
  if (Array.isArray(value)) {
    const items = Buffer.concat(value.map(string));
    return [uint32(VALUE_TYPES.array), uint32(VALUE_TYPES.string), uint64(value.length), items];
  }
  if ("int32s" in value) {
    const items = value.int32s.map((item) => encoded(4, (bytes) => bytes.writeInt32LE(item)));
    return [uint32(VALUE_TYPES.array), uint32(VALUE_TYPES.int32), uint64(items.length), ...items];
  }
  if ("uint32" in value) return [uint32(VALUE_TYPES.uint32), uint32(value.uint32)];
  return [uint32(VALUE_TYPES.float32), encoded(4, (bytes) => bytes.writeFloatLE(value.float32))];
}

function aligned(size: number): number {
  return Math.ceil(size / ALIGNMENT) * ALIGNMENT;
}

function string(text: string): Buffer {
  return Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
}

function uint32(value: number): Buffer {
  return encoded(4, (bytes) => bytes.writeUInt32LE(value));
}

function uint64(value: number): Buffer {
  return encoded(8, (bytes) => bytes.writeBigUInt64LE(BigInt(value)));
}

function encoded(size: number, write: (bytes: Buffer) => void): Buffer {
  const bytes = Buffer.alloc(size);
  write(bytes);
  return bytes;
}
