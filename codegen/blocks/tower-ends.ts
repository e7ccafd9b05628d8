// Where a tower's rows come from and go to.
import { type Builder, type IntLike, kernel, type Rows } from "../index.ts";

const inputKernel = kernel("coli_tower_input", "tower/ends.h", { out: "floats", width: "int" });
const mergeKernel = kernel("coli_merge_rows", "tower/ends.h", { count: "int" });
const outputKernel = kernel("coli_tower_output", "tower/ends.h", { in: "floats", width: "int" });

/** A row for each patch or frame, as the processor made it. */
export function towerInput(b: Builder, width: IntLike): Rows {
  const out = b.scratch("input", width);
  b.call(inputKernel, { out, width });
  return out;
}

/** From here on, each `count` neighbouring rows are one. */
export function mergedRows(b: Builder, x: Rows, count: IntLike): Rows {
  b.call(mergeKernel, { count });
  return { ...x, width: x.width.times(count) };
}

/** `x` has a row for each of the item's tokens. */
export function towerOutput(b: Builder, x: Rows): void {
  b.call(outputKernel, { in: x, width: x.width });
}
