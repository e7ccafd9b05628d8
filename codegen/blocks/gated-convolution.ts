import { defineBlock, option } from "../index.ts";
import { convolve } from "./convolution.ts";
import { multiply, split } from "./elementwise.ts";
import { linear, project, projected } from "./linear.ts";
import { sublayerRole } from "./roles.ts";

/** A mixer that only convolves: `in_proj` gives two gates and a value, for after × conv(before × value). */
export const gatedConvolution = defineBlock({
  name: "gatedConvolution",
  role: sublayerRole,
  options: {
    /** The module that holds `in_proj`, `conv` and `out_proj`. */
    at: option.name,
    /** Tokens that the convolution reads, the current one included. */
    taps: option.size,
  },
  build(b, { at, taps }, { out, x }) {
    b.within(at, () => {
      const before = b.scratch("before", x.width);
      const after = b.scratch("after", x.width);
      const value = b.scratch("value", x.width);
      split(b, projected(b, x, "in_proj", "gatesAndValue", x.width.times(3)), [before, after, value]);
      multiply(b, before, value);
      convolve(b, "conv", value, before, { taps });
      multiply(b, value, after);
      project(b, value, [out, linear(b, "out_proj", out.width, x.width)]);
    });
  },
});
