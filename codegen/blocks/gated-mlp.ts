import { z } from "zod";
import {
  type Builder,
  defineBlock,
  type Int,
  kernel,
  LAYOUT,
  option,
  type Rows,
  struct,
  type Tensor,
} from "../index.ts";
import { sublayerRole } from "./roles.ts";

export const activationStruct = struct("ColiActivation", {
  limit: "float?",
  slope: "float?",
  up_offset: "float?",
  soft_gate: "float?",
  soft_up: "float?",
});

/** gate × sigmoid(slope × gate) × (up + upOffset); with no options, SwiGLU. kernels/expert/gated.h has the rest. */
export const activationOption = z
  .strictObject({
    limit: option.float,
    slope: option.float,
    upOffset: option.float,
    softGate: option.float,
    softUp: option.float,
  })
  .partial()
  .prefault({})
  .transform(({ limit, slope, upOffset, softGate, softUp }) => ({
    limit,
    slope,
    up_offset: upOffset,
    soft_gate: softGate,
    soft_up: softUp,
  }));

export type Activation = z.output<typeof activationOption>;

const gatedKernel = kernel("coli_gated", "expert/gated.h", {
  out: "floats",
  in: "floats",
  inner: "floats",
  gate: "matrix",
  up: "matrix",
  down: "matrix",
  activation: activationStruct,
});

/** The modules of a gated feed-forward: gate, up and down. */
export const gatedNames = z
  .tuple([option.name, option.name, option.name])
  .default(["gate_proj", "up_proj", "down_proj"]);

/** Floats of scratch for a token's inner activations, as coli_inner_row_bytes has it. */
export function innerWidth(inner: Int): Int {
  return inner.roundedUpTo(LAYOUT.packedColumns);
}

export type GatedTensors = readonly [gate: Tensor, up: Tensor, down: Tensor];

/** Sends every row of `x` through one gated feed-forward. */
export function gated(
  b: Builder,
  { out, x }: { out: Rows; x: Rows },
  tensors: GatedTensors,
  activation: Activation,
): void {
  const [gate, up, down] = [b.matrix(tensors[0]), b.matrix(tensors[1]), b.matrix(tensors[2])];
  b.call(gatedKernel, { out, in: x, inner: b.scratch("inner", innerWidth(gate.rows)), gate, up, down, activation });
}

/** A dense gated feed-forward. */
export const gatedMlp = defineBlock({
  name: "gatedMlp",
  role: sublayerRole,
  options: {
    at: option.name,
    /** Replaces `at` in the checkpoints that have it. */
    orAt: option.name.optional(),
    inner: option.size,
    names: gatedNames,
    activation: activationOption,
  },
  build(b, { at, orAt, inner, activation, names: [gate, up, down] }, { out, x }) {
    const tensors: GatedTensors = [
      { name: `${gate}.weight`, shape: [inner, x.width] },
      { name: `${up}.weight`, shape: [inner, x.width] },
      { name: `${down}.weight`, shape: [out.width, inner] },
    ];
    const build = (module: string) => () => b.within(module, () => gated(b, { out, x }, tensors, activation));
    if (orAt) b.when(b.hasTensor(`${orAt}.${gate}.weight`), build(orAt), build(at));
    else build(at)();
  },
});
