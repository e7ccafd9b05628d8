// Projections of a row's groups.
import { type Builder, type Int, kernel, LAYOUT, type Matrix, type Rows } from "../index.ts";

const eachGroupKernel = kernel("coli_each_group", "matmul/each_group.h", {
  out: "floats",
  in: "floats",
  matrix: "matrix",
  groups: "int",
  packed: "bytes",
});

/** Room for a row's `groups` groups of `columns` values as int8, each rounded alone. */
export function packedGroups(b: Builder, groups: Int, columns: Int): Rows<"byte"> {
  const records = columns.plus(LAYOUT.packedColumns - 1).over(LAYOUT.packedColumns);
  return b.scratchOf("byte", "packedGroups", groups.times(records).times(LAYOUT.packedBytes));
}

/** Sends each of the `groups` groups of `x` through the one matrix. */
export function projectGroups(b: Builder, out: Rows, x: Rows, matrix: Matrix, groups: Int): void {
  b.call(eachGroupKernel, { out, in: x, matrix, groups, packed: packedGroups(b, groups, matrix.columns) });
}
