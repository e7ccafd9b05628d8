// Small steps on whole rows, as the blocks share them.
import {
  type BoolLike,
  type Builder,
  type Float,
  type FloatLike,
  Int,
  type IntLike,
  kernel,
  type LOGITS,
  type Rows,
  struct,
} from "../index.ts";

const addKernel = kernel("coli_add", "residual/add.h", { x: "floats", branch: "floats", width: "int", scale: "float" });
const scaleKernel = kernel("coli_scale", "residual/add.h", { x: "floats", width: "int", scale: "float" });
const multiplyKernel = kernel("coli_multiply", "residual/add.h", { x: "floats", by: "floats", width: "int" });
const bounding = { x: "floats", width: "int", limit: "float" } as const;
const clipKernel = kernel("coli_clip", "residual/bound.h", bounding);
const squashKernel = kernel("coli_squash", "residual/bound.h", bounding);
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

/** x *= scale, if there is one. */
export function scaleBy(b: Builder, x: Rows | typeof LOGITS, width: Int, scale: Float | undefined): void {
  if (scale) b.call(scaleKernel, { x, width, scale });
}

/** x *= by */
export function multiply(b: Builder, x: Rows, by: Rows): void {
  b.call(multiplyKernel, { x, by, width: x.width });
}

/** Holds `x` within ±limit, if that is positive. */
export function clip(b: Builder, x: Rows, limit: Float): void {
  b.when(limit.gt(0), () => b.call(clipKernel, { x, width: x.width, limit }));
}

/** x = limit × tanh(x / limit), if that is positive. */
export function squash(b: Builder, x: Rows | typeof LOGITS, width: Int, limit: Float): void {
  b.when(limit.gt(0), () => b.call(squashKernel, { x, width, limit }));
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

/** Deals each of a row's `groups` groups out to `parts`, in order. */
export function split(b: Builder, x: Rows, parts: readonly Rows[], groups = Int.of(1)): void {
  let from = Int.of(0);
  for (const part of parts) {
    const count = part.width.over(groups);
    slice(b, part, x, { groups, count, from });
    from = from.plus(count);
  }
}
