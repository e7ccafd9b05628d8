// Projections, as the blocks share them.
import {
  type BoolLike,
  type Builder,
  type Handle,
  type IntLike,
  kernel,
  type LOGITS,
  listOf,
  type Matrix,
  type Rows,
  struct,
} from "../index.ts";

const linearKernel = kernel("coli_linear", "matmul/linear.h", {
  in: "floats",
  projections: listOf(struct("ColiProjection", { out: "floats", matrix: "matrix", bias: "vector?" })),
});

export interface Linear {
  readonly matrix: Matrix;
  readonly bias?: Handle<"vector"> | undefined;
}

/** The weight, and the bias if there is one, of module `name`. */
export function linear(b: Builder, name: string, outputs: IntLike, inputs: IntLike, bias: BoolLike = false): Linear {
  return {
    matrix: b.matrix({ name: `${name}.weight`, shape: [outputs, inputs] }),
    bias: b.vectorIf(bias, { name: `${name}.bias`, shape: [outputs] }, { spread: 0.2 }),
  };
}

/** Projects one input through several matrices at once. */
export function project(
  b: Builder,
  x: Rows,
  ...targets: (readonly [out: Rows | typeof LOGITS, through: Linear])[]
): void {
  b.call(linearKernel, { in: x, projections: targets.map(([out, { matrix, bias }]) => ({ out, matrix, bias })) });
}

/** Projects `x` through module `name` into new scratch. */
export function projected(
  b: Builder,
  x: Rows,
  name: string,
  scratch: string,
  outputs: IntLike,
  bias: BoolLike = false,
): Rows {
  const out = b.scratch(scratch, outputs);
  project(b, x, [out, linear(b, name, outputs, x.width, bias)]);
  return out;
}

/** A small matrix that makes choices or gates, where a rounding error would cost more than --quant could save. */
export function unquantised(b: Builder, name: string, outputs: IntLike, inputs: IntLike): Linear {
  return { matrix: b.matrix({ name, shape: [outputs, inputs] }, { precision: "as-stored" }) };
}
