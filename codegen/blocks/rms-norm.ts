import { z } from "zod";
import { type Builder, defineBlock, type FloatLike, Int, kernel, option, type Rows, struct } from "../index.ts";
import { normRole } from "./roles.ts";

const rmsNormKernel = kernel("coli_rms_norm", "residual/norm.h", {
  out: "floats",
  in: "floats",
  gain: "vector?",
  groups: "int",
  width: "int",
  eps: "float",
});
const normKernel = kernel("coli_norm", "residual/norm.h", {
  out: "floats",
  in: "floats",
  norm: struct("ColiNorm", {
    gain: "vector",
    bias: "vector?",
    groups: "int",
    width: "int",
    eps: "float",
    gain_offset: "float?",
    gain_per_group: "bool?",
    centred: "bool?",
  }),
});

/** Divides each of a row's `groups` groups by its root mean square, with no gain. */
export function normalise(b: Builder, out: Rows, x: Rows, eps: FloatLike, groups = Int.of(1)): void {
  b.call(rmsNormKernel, { out, in: x, groups, width: x.width.over(groups), eps });
}

/** Divides by the root mean square, then applies a learned gain w, or 1 + w. */
export const rmsNorm = defineBlock({
  name: "rmsNorm",
  role: normRole,
  options: {
    /** Added to the mean square. */
    eps: option.float,
    /** How the stored weight w becomes the gain. */
    gain: z.enum(["w", "1+w"]).default("w"),
  },
  build(b, o, { name, out, x, groups = Int.of(1), width = x.width, gainPerGroup }) {
    const offset = o.gain === "1+w" ? 1 : undefined;
    const gain = b.vector(
      { name: `${name}.weight`, shape: [gainPerGroup ? x.width : width] },
      { mean: offset ? 0 : 1, spread: 0.2 },
    );
    const common = { gain, groups, width, eps: o.eps };
    if (offset || gainPerGroup)
      b.call(normKernel, { out, in: x, norm: { ...common, gain_offset: offset, gain_per_group: gainPerGroup } });
    else b.call(rmsNormKernel, { out, in: x, ...common });
  },
});

/** Takes out the mean and divides by the deviation, then applies a learned gain and bias. */
export const layerNorm = defineBlock({
  name: "layerNorm",
  role: normRole,
  options: {
    /** Added to the variance. */
    eps: option.float,
    /** False where there is only a gain. */
    bias: option.bool.prefault(true),
  },
  build(b, { eps, bias: hasBias }, { name, out, x, groups = Int.of(1), width = x.width }) {
    const gain = b.vector({ name: `${name}.weight`, shape: [width] }, { mean: 1, spread: 0.2 });
    const bias = b.vectorIf(hasBias, { name: `${name}.bias`, shape: [width] }, { spread: 0.2 });
    b.call(normKernel, { out, in: x, norm: { gain, bias, groups, width, eps, centred: true } });
  },
});
