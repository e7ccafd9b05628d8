import { z } from "zod";
import { defineBlock, type Int, kernel, LAYOUT, option } from "../index.ts";
import { sublayerRole } from "./roles.ts";

const gatedKernel = kernel("coli_gated", "expert/gated.h", {
  out: "floats",
  in: "floats",
  inner: "floats",
  gate: "matrix",
  up: "matrix",
  down: "matrix",
});

/** The modules of a gated feed-forward: gate, up and down. */
export const gatedNames = z
  .tuple([option.name, option.name, option.name])
  .default(["gate_proj", "up_proj", "down_proj"]);

/** Floats of scratch for a token's inner activations, as coli_inner_row_bytes has it. */
export function innerWidth(inner: Int): Int {
  return inner.roundedUpTo(LAYOUT.packedColumns);
}

/** A dense SwiGLU feed-forward. */
export const gatedMlp = defineBlock({
  name: "gatedMlp",
  role: sublayerRole,
  options: { at: option.name, inner: option.size, names: gatedNames },
  build(b, { at, inner, names: [gate, up, down] }, { out, x }) {
    b.within(at, () => {
      b.call(gatedKernel, {
        out,
        in: x,
        inner: b.scratch("inner", innerWidth(inner)),
        gate: b.matrix({ name: `${gate}.weight`, shape: [inner, x.width] }),
        up: b.matrix({ name: `${up}.weight`, shape: [inner, x.width] }),
        down: b.matrix({ name: `${down}.weight`, shape: [out.width, inner] }),
      });
    });
  },
});
