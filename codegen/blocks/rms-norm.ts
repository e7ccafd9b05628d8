import { defineBlock, kernel, option } from "../index.ts";
import { normRole } from "./roles.ts";

const rmsNormKernel = kernel("coli_rms_norm", "residual/norm.h", {
  out: "floats",
  in: "floats",
  gain: "vector",
  groups: "int",
  width: "int",
  eps: "float",
});

/** Divides by the root mean square, then applies a learned gain. */
export const rmsNorm = defineBlock({
  name: "rmsNorm",
  role: normRole,
  options: { eps: option.float },
  build(b, { eps }, { name, out, x, groups, width = x.width }) {
    const gain = b.vector({ name: `${name}.weight`, shape: [width] }, { mean: 1, spread: 0.2 });
    b.call(rmsNormKernel, { out, in: x, gain, groups: groups ?? 1, width, eps });
  },
});
