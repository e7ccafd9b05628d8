import { type Builder, type Int, type IntLike, kernel, LIMITS, type Rows, struct } from "../index.ts";

const convolveKernel = kernel("coli_convolve", "recurrent/convolution.h", {
  out: "floats",
  in: "floats",
  convolution: struct("ColiConvolution", {
    weights: "vector",
    history: "state",
    taps: "int",
    dilation: "int",
    silu: "bool?",
    add_input: "bool?",
  }),
});

/** Convolves each channel of `x` over its own past, with the weights of module `name`. `out` is not `x`. */
export function convolve(
  b: Builder,
  name: string,
  out: Rows,
  x: Rows,
  { taps, dilation = 1, silu, addInput }: { taps: Int; dilation?: IntLike; silu?: boolean; addInput?: boolean },
): void {
  b.require(taps.le(LIMITS.taps), taps, `must be at most ${LIMITS.taps}`);
  const weights = b.vector({ name: `${name}.weight`, shape: [x.width, 1, taps] }, { spread: 0.5 });
  const history = b.history(`${name}_history`, x, taps.minus(1).times(dilation));
  b.call(convolveKernel, { out, in: x, convolution: { weights, history, taps, dilation, silu, add_input: addInput } });
}
