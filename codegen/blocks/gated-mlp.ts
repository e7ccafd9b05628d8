import { z } from "zod";
import {
  type Builder,
  defineBlock,
  type Handle,
  type Int,
  type IntLike,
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
  gelu: "bool?",
});
export const biasesStruct = struct("ColiBiases", {
  gate: "vector?",
  up: "vector?",
  down: "vector?",
  up_first: "int?",
  step: "int",
});

/** kernels/expert/gated.h explains these. */
export type Biases = Record<"gate" | "up" | "down", Handle<"vector"> | undefined> & {
  up_first?: IntLike;
  step: IntLike;
};

export const BIAS = { spread: 0.2 };

/** gate × sigmoid(slope × gate) × (up + upOffset); with no options, SwiGLU. kernels/expert/gated.h has the rest. */
export const activationOption = z
  .strictObject({
    /** If positive, gate is held under it and up within it. */
    limit: option.float,
    /** Of the sigmoid. */
    slope: option.float,
    /** Added to up. */
    upOffset: option.float,
    /** If positive, the factor gate becomes softGate × tanh(gate / softGate). */
    softGate: option.float,
    /** The same for up. */
    softUp: option.float,
    /** GELU, in its tanh form, replaces gate × sigmoid(gate). */
    gelu: option.bool,
  })
  .partial()
  .prefault({})
  .transform(({ limit, slope, upOffset, softGate, softUp, gelu }) => ({
    limit,
    slope,
    up_offset: upOffset,
    soft_gate: softGate,
    soft_up: softUp,
    gelu,
  }));

export type Activation = z.output<typeof activationOption>;

const parameters = {
  out: "floats",
  in: "floats",
  inner: "floats",
  gate: "matrix",
  up: "matrix",
  down: "matrix",
  activation: activationStruct,
} as const;
const gatedKernel = kernel("coli_gated", "expert/gated.h", parameters);
const biasedKernel = kernel("coli_biased_gated", "expert/gated.h", { ...parameters, biases: biasesStruct });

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
  biases?: Biases,
): void {
  const [gate, up, down] = [b.matrix(tensors[0]), b.matrix(tensors[1]), b.matrix(tensors[2])];
  const values = { out, in: x, inner: b.scratch("inner", innerWidth(gate.rows)), gate, up, down, activation };
  if (biases?.gate) b.call(biasedKernel, { ...values, biases });
  else b.call(gatedKernel, values);
}

/** A dense gated feed-forward. */
export const gatedMlp = defineBlock({
  name: "gatedMlp",
  role: sublayerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** Replaces `at` in the checkpoints that have it. */
    orAt: option.name.optional(),
    /** The width between the projections. */
    inner: option.size,
    /** The modules of gate, up and down. */
    names: gatedNames,
    /** By default SwiGLU. */
    activation: activationOption,
    /** All three projections have biases. */
    bias: option.bool.prefault(false),
  },
  build(b, { at, orAt, inner, activation, bias, names: [gate, up, down] }, { out, x }) {
    const tensors: GatedTensors = [
      { name: `${gate}.weight`, shape: [inner, x.width] },
      { name: `${up}.weight`, shape: [inner, x.width] },
      { name: `${down}.weight`, shape: [out.width, inner] },
    ];
    const biasOf = (name: string, size: Int) => b.vectorIf(bias, { name: `${name}.bias`, shape: [size] }, BIAS);
    const build = (module: string) => () =>
      b.within(module, () => {
        const biases = { gate: biasOf(gate, inner), up: biasOf(up, inner), down: biasOf(down, out.width), step: 1 };
        gated(b, { out, x }, tensors, activation, biases);
      });
    if (orAt) b.when(b.hasTensor(`${orAt}.${gate}.weight`), build(orAt), build(at));
    else build(at)();
  },
});

/** A dense gated feed-forward whose first projection has the gate's rows and then the up rows. */
export const fusedMlp = defineBlock({
  name: "fusedMlp",
  role: sublayerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** The width between the projections. */
    inner: option.size,
    /** The modules of gate with up, and of down. */
    names: z.tuple([option.name, option.name]).default(["gate_up_proj", "down_proj"]),
    /** By default SwiGLU. */
    activation: activationOption,
    /** Both projections have biases. */
    bias: option.bool.prefault(false),
  },
  build(b, { at, inner, activation, bias, names: [gateUp, down] }, { out, x }) {
    const both = { name: `${gateUp}.weight`, shape: [inner.times(2), x.width] };
    const tensors: GatedTensors = [
      { ...both, rows: { label: "gate", first: 0, count: inner } },
      { ...both, rows: { label: "up", first: inner, count: inner } },
      { name: `${down}.weight`, shape: [out.width, inner] },
    ];
    b.within(at, () => {
      const first = b.vectorIf(bias, { name: `${gateUp}.bias`, shape: [inner.times(2)] }, BIAS);
      const last = b.vectorIf(bias, { name: `${down}.bias`, shape: [out.width] }, BIAS);
      gated(b, { out, x }, tensors, activation, { gate: first, up: first, down: last, up_first: inner, step: 1 });
    });
  },
});
