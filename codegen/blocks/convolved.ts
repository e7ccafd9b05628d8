import { defineBlock, option } from "../index.ts";
import { convolve } from "./convolution.ts";
import { sublayerRole } from "./roles.ts";

/** A sublayer whose output gains a short convolution of itself, by module `at`. */
export const convolved = defineBlock({
  name: "convolved",
  role: sublayerRole,
  options: { at: option.name, taps: option.size, sublayer: sublayerRole.option },
  build(b, { at, taps, sublayer }, { out, x }) {
    const plain = b.scratch("unconvolved", out.width);
    sublayer.build(b, { out: plain, x });
    convolve(b, at, out, plain, { taps, addInput: true });
  },
});
