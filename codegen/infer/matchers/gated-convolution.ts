import { block, literal } from "../code.ts";
import type { Matcher } from "./matcher.ts";

export const matchConvolution: Matcher = (module, { keys, width }) => {
  const parts = ["in_proj", "conv", "out_proj"];
  if (!module.has(...parts) || module.rows("in_proj") !== 3 * width) return undefined;
  const taps = keys.size("taps", module.columns("conv"));
  module.takeWeights(...parts);
  return {
    says: "gatedConvolution",
    code: block("gated-convolution", "gatedConvolution", { at: literal(module.path), taps }),
  };
};
