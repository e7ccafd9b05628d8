import { closeSync, openSync, readSync } from "node:fs";
import { LIMITS } from "../limits.ts";
import { product, type Weight } from "./declarations.ts";
import type { Format, Scaled } from "./formats.ts";
import { findShards, type Shard } from "./shards.ts";

const FORMATS = new Map(Object.entries<Format>({ F32: "f32", F16: "f16", BF16: "bf16", int4: "int4", int8: "int8" }));

export interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
}

export function readHeader(path: string): Record<string, Entry | null> {
  const file = openSync(path, "r");
  try {
    const length = Buffer.alloc(8);
    if (readSync(file, length, 0, 8, 0) === 0) return {};
    if (length.readBigUInt64LE() > LIMITS.headerBytes) return {};
    const header = Buffer.alloc(Number(length.readBigUInt64LE()));
    readSync(file, header, 0, header.length, 8);
    return JSON.parse(header.toString());
  } finally {
    closeSync(file);
  }
}

function expertModule(matrix: string): string {
  return matrix.replace(/(\.\d+)\.\w+\.weight$/, "$1");
}

/**
 * The tensors in a model's headers: the twin of native/runtime/storage/source.c. A plan needs no weights, so shards
 * that are absent or damaged give nothing here; the engine judges them when it loads.
 */
export class StoredFormats {
  /** By their published names. A converted tensor has its format as its dtype. */
  private readonly tensors = new Map<string, Entry & { readonly shard: Shard }>();

  count = 0;

  constructor(folders: readonly string[], subfolder?: string) {
    try {
      for (const shard of findShards(folders, subfolder)) {
        // A large model has some 100,000 tensors of a few kinds, which share their entries.
        const kinds = new Map<string, Entry & { readonly shard: Shard }>();
        const header = readHeader(shard.path);
        for (const name in header) {
          const entry = header[name];
          if (!Array.isArray(entry?.shape)) continue;
          const [published, converted] = name.split("#") as [string, string?];
          const dtype = converted?.split(".").at(-1) ?? entry.dtype;
          const key = `${dtype} ${entry.shape}`;
          const kind = kinds.get(key) ?? { dtype, shape: entry.shape, shard };
          kinds.set(key, kind);
          this.tensors.set(published, kind);
          this.count++;
        }
      }
    } catch {
      this.tensors.clear();
    }
  }

  get isEmpty(): boolean {
    return this.tensors.size === 0;
  }

  has(name: string): boolean {
    return this.tensors.has(name) || this.tensors.has(`${name}_packed`);
  }

  shardOf({ view: { name } }: Weight): Shard | undefined {
    const spellings = [name, `${name}_packed`, `${expertModule(name)}.merged_weight`];
    return spellings.map((spelt) => this.tensors.get(spelt)).find(Boolean)?.shard;
  }

  formatOf(weight: Weight): Format | Scaled | undefined {
    const { name, shape } = weight.view;
    const tensor = this.tensors.get(name) ?? this.tensors.get(`${name}_packed`);
    if (!tensor) return weight.part === undefined ? undefined : this.mergedFormat(weight);
    if (FORMATS.has(tensor.dtype)) return FORMATS.get(tensor.dtype);
    const bits = tensor.dtype === "F4" || product(tensor.shape) < product(shape) ? 4 : 8;
    const flat = this.tensors.get(`${name}.qs`);
    if (flat) {
      const groups = product(flat.shape) / product(shape.slice(0, -1));
      const isFp8 = tensor.dtype === "F8_E4M3" || !Number.isInteger(groups);
      return { bits, scaleBytes: 4 * weight.rows * (isFp8 ? Math.ceil(weight.columns / 128) : groups) };
    }
    const scales = [`${name}_scale_inv`, `${name}_scale`, name.replace(/\.weight$/, ".scale")]
      .map((spelt) => this.tensors.get(spelt))
      .find(Boolean);
    // Without scales of its own, a table's part shares one with the others.
    const groups = scales?.shape.at(-1) ?? 1;
    return { bits, scaleBytes: weight.rows * groups * (FORMATS.has(scales?.dtype ?? "F32") ? 4 : 1) };
  }

  private mergedFormat({ view, rows, columns, part }: Weight): Format | Scaled | undefined {
    const module = expertModule(view.name);
    const tensor = this.tensors.get(`${module}.merged_weight`);
    if (!tensor || FORMATS.has(tensor.dtype)) return tensor && FORMATS.get(tensor.dtype);
    // 3 for int8, 2 for int4 with an int8 down matrix, 1.5 for int4.
    const size = product(tensor.shape) / (rows * columns);
    // Only the three matrices' sum counts, so they share the scales evenly.
    const scales = product(this.tensors.get(`${module}.qs`)?.shape ?? [0]);
    return {
      bits: size >= (part === 2 ? 2 : 3) ? 8 : 4,
      scaleBytes: 4 * Math.floor((scales + (part ?? 0)) / 3),
      fixed: size < 3,
    };
  }
}
