import { defineBlock, kernel, option } from "../index.ts";
import { sublayerRole } from "./roles.ts";

const gainKernel = kernel("coli_apply_gain", "residual/weigh.h", { x: "floats", width: "int", gain: "vector" });

/** A sublayer whose output is scaled by one learned number, the tensor `name`. */
export const learnedGain = defineBlock({
  name: "learnedGain",
  role: sublayerRole,
  options: { name: option.name, sublayer: sublayerRole.option },
  build(b, { name, sublayer }, { out, x }) {
    sublayer.build(b, { out, x });
    b.call(gainKernel, { x: out, width: out.width, gain: b.vector({ name, shape: [1] }, { mean: 1, spread: 0.2 }) });
  },
});
