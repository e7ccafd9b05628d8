// A checkpoint's tensors by their shapes as floats, whatever their stored format.
import { join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { shardNames } from "../../launcher/model/shards.ts";
import { type Entry, readHeader } from "../../launcher/model/stored-formats.ts";

export type Shape = readonly number[];
export type Shapes = ReadonlyMap<string, Shape>;

const SCALE = /(_scale_inv|_scale|\.qs)$/;
/** Two values a byte. */
const NIBBLES = new Set(["U8", "I8"]);

function readEntries(folder: string): Map<string, Entry> {
  const entries = new Map<string, Entry>();
  let path = folder;
  try {
    for (const shard of shardNames(folder)) {
      path = join(folder, shard);
      const tensors = Object.entries(readHeader(path)).filter(([name]) => name !== "__metadata__");
      if (tensors.length === 0) throw new Error("it lists no tensors");
      for (const [name, entry] of tensors) {
        if (!Array.isArray(entry?.shape) || !entry.shape.every(Number.isSafeInteger))
          throw new Error(`${JSON.stringify(name)} has no shape`);
        entries.set(name, entry);
      }
    }
  } catch (error) {
    throw new Refusal(`${path}: the tensor headers can't be read (${messageOf(error)}). Download it again.`);
  }
  if (entries.size > 0) return entries;
  throw new Refusal(`${folder} has no .safetensors file. A family is inferred from the tensors: download them too.`);
}

export function readShapes(folder: string): Shapes {
  const entries = readEntries(folder);
  const shapes = new Map<string, Shape>();
  for (const [name, { dtype, shape }] of entries) {
    if (/#|\.(qweight|merged_weight|qs)$/.test(name)) {
      throw new Refusal(
        `${folder}: ${JSON.stringify(name)} is in a converted format, which hides its shape. Use the checkpoint as it was published.`,
      );
    }
    const owner = name.replace(SCALE, "").replace(/\.scale$/, ".weight");
    const isScale = owner !== name && (entries.has(owner) || entries.has(`${owner}_packed`));
    if (isScale && !/^(B?F16|F32)$/.test(entries.get(owner)?.dtype ?? "")) continue;
    const columns = (shape.at(-1) ?? 1) * 2;
    shapes.set(name.replace(/_packed$/, ""), NIBBLES.has(dtype) ? [...shape.slice(0, -1), columns] : shape);
  }
  return shapes;
}

/** The tensors under a prefix that no block has taken yet. */
export class Module {
  constructor(
    private readonly left: Map<string, Shape>,
    /** From the layer, or from the top of the checkpoint. */
    readonly path = "",
  ) {}

  private full(name: string): string {
    return this.path ? `${this.path}.${name}` : name;
  }

  at(name: string): Module {
    return new Module(this.left, this.full(name));
  }

  /** To try a match on. */
  copy(): Module {
    return new Module(new Map(this.left), this.path);
  }

  shape(name: string): Shape | undefined {
    return this.left.get(this.full(name));
  }

  /** Of the matrix or vector of a module; 0 if there is none. */
  rows(module: string): number {
    return this.shape(`${module}.weight`)?.[0] ?? 0;
  }

  columns(module: string): number {
    return this.shape(`${module}.weight`)?.at(-1) ?? 0;
  }

  has(...modules: string[]): boolean {
    return modules.every((module) => this.shape(`${module}.weight`));
  }

  /** Whether any of them was there. */
  take(...names: string[]): boolean {
    return names.map((name) => this.left.delete(this.full(name))).includes(true);
  }

  takeWeights(...modules: string[]): boolean {
    return this.take(...modules.map((module) => `${module}.weight`));
  }

  names(): string[] {
    const prefix = this.full("");
    return [...this.left.keys()].filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
  }

  /** The modules, at any depth, whose weight passes the test. */
  modules(test: (shape: Shape, module: string) => boolean = () => true): string[] {
    return this.names()
      .filter((name) => name.endsWith(".weight"))
      .map((name) => name.slice(0, -".weight".length))
      .filter((module) => test(this.shape(`${module}.weight`) as Shape, module));
  }

  children(): string[] {
    return [...new Set(this.names().flatMap((name) => (name.includes(".") ? (name.split(".")[0] as string) : [])))];
  }
}
