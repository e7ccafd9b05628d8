// Small steps on whole rows, as the blocks share them.
import { type BoolLike, type Builder, type FloatLike, Int, type IntLike, kernel, type Rows, struct } from "../index.ts";

const addKernel = kernel("coli_add", "residual/add.h", { x: "floats", branch: "floats", width: "int", scale: "float" });
const gateKernel = kernel("coli_gate", "residual/gate.h", {
  x: "floats",
  gate: "floats",
  width: "int",
  gateWidth: "int",
  silu: "bool",
});
const sliceKernel = kernel("coli_slice", "residual/slice.h", {
  out: "floats",
  in: "floats",
  slice: struct("ColiSlice", {
    groups: "int",
    count: "int",
    from_width: "int",
    from: "int?",
    to_width: "int",
    to: "int?",
  }),
});

/** x += branch × scale */
export function add(b: Builder, x: Rows, branch: Rows, scale: FloatLike = 1): void {
  b.call(addKernel, { x, branch, width: x.width, scale });
}

/** x *= sigmoid(by), or silu(by). `by` is as wide as `x`, or one value. */
export function gate(b: Builder, x: Rows, by: Rows, silu: BoolLike = false): void {
  b.call(gateKernel, { x, gate: by, width: x.width, gateWidth: by.width, silu });
}

/** Copies `count` values from `from` in each of a row's `groups` groups, to `to` in the target's. */
export function slice(
  b: Builder,
  out: Rows,
  x: Rows,
  part: { groups?: Int; count: IntLike; from?: IntLike; to?: IntLike },
): void {
  const { groups = Int.of(1), ...rest } = part;
  b.call(sliceKernel, {
    out,
    in: x,
    slice: { groups, ...rest, from_width: x.width.over(groups), to_width: out.width.over(groups) },
  });
}
