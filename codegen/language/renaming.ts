// Containers whose tensors have other names than the published ones.
import type { Tensor } from "./builder.ts";
import { Int } from "./values.ts";

export interface Renaming {
  /** A tensor that only such a container has. */
  readonly when: string;
  /**
   * Parts of the published names, replaced in this order. A tensor of alternating gate and up rows becomes two, or
   * with one name keeps each matrix's gate rows ahead of its up rows. A part that begins with ^ has to begin the name.
   */
  readonly names: Readonly<Record<string, string | readonly [gate: string, up: string]>>;
}

/** Where the container keeps `tensor`, whose name is its whole path. */
export function renamed({ names }: Renaming, tensor: Tensor): Tensor {
  const { shape, rows } = tensor;
  const half = rows?.label?.startsWith("up") ? 1 : 0;
  let { name } = tensor;
  let isSplit = false;
  for (const [part, to] of Object.entries(names)) {
    const from = part.replace(/^\^/, "");
    if (from !== part && !name.startsWith(from)) continue;
    isSplit ||= typeof to !== "string" && name.includes(from);
    name = name.replace(from, typeof to === "string" ? to : to[half]);
  }
  if (rows?.step !== 2) return { ...tensor, name };
  const [start, count] = [Int.of(rows.first).minus(half), Int.of(rows.count)];
  if (!isSplit) return { name, shape, rows: { first: start.plus(count.times(half)), count } };
  return { name, shape: [...shape.slice(0, -2), count, ...shape.slice(-1)], rows: { first: start.over(2), count } };
}
