// Sorts a checkpoint's tensors into the text model's parts and what no engine reads.
import { Module, type Shape, type Shapes } from "./tensors.ts";

/** Towers and draft heads. */
const OTHER_MODEL = /vis(ual|ion)|image|audio|speech|projector|merge|multi_?modal|(^|_)mtp|draft|nextn/;
const LAYER = /^(?:(.+?)\.)?(\w+)\.(\d+)\.(.+)$/;

export interface Outline {
  /** The module that holds the embedding, the layers and the final norm. */
  readonly root: string;
  readonly embedding: string;
  readonly layersName: string;
  readonly layers: readonly Module[];
  /** All that is in no layer. */
  readonly top: Module;
  /** Patterns. */
  readonly unused: readonly string[];
}

function unusedPattern(name: string, shape: Shape): string | undefined {
  const parts = name.split(".");
  const other = parts.findIndex((part) => OTHER_MODEL.test(part));
  const upTo = (end: number): string =>
    parts
      .slice(0, end)
      .join(".")
      .replace(/\.\d+(?=\.)/g, ".*");
  if (other >= 0) return other === parts.length - 1 ? upTo(parts.length) : `${upTo(other + 1)}.*`;
  // Older checkpoints saved rope's frequencies; a module that is switched off may be saved empty.
  if (name.endsWith(".inv_freq")) return "*.inv_freq";
  return shape.includes(0) ? upTo(parts.length) : undefined;
}

export function outlineOf(shapes: Shapes): Outline | undefined {
  const unused = new Set<string>();
  const read = [...shapes].filter(([name, shape]) => {
    const pattern = unusedPattern(name, shape);
    if (pattern) unused.add(pattern);
    return !pattern;
  });
  const rest = new Map(read.filter(([name]) => !LAYER.test(name)));
  const stacks = new Set(read.flatMap(([name]) => (LAYER.test(name) ? name.replace(LAYER, "$1 $2") : [])));
  for (const [root, layersName] of [...stacks].map((stack) => stack.split(" ") as [string, string])) {
    const tables = new Module(rest, root).modules((shape, name) => shape.length === 2 && /emb|wte/.test(name));
    const embedding = tables.find((name) => !/pos|out/.test(name));
    if (!embedding) continue;
    const layers: Map<string, Shape>[] = [];
    for (const [name, shape] of read) {
      const [, parent = "", stack, index, inner] = LAYER.exec(name) ?? [];
      if (parent === root && stack === layersName && Number(index) < read.length)
        layers[Number(index)] = (layers[Number(index)] ?? new Map()).set(inner as string, shape);
      else rest.set(name, shape);
    }
    const modules = Array.from(layers, (tensors) => new Module(tensors ?? new Map()));
    return { root, embedding, layersName, layers: modules, top: new Module(rest), unused: [...unused].sort() };
  }
  return undefined;
}
