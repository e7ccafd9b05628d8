import { defineBlock, option } from "../index.ts";
import { gate } from "./elementwise.ts";
import { project, unquantised } from "./linear.ts";
import { sublayerRole } from "./roles.ts";

/** A sublayer whose output is scaled by one learned sigmoid of its input. */
export const sigmoidGated = defineBlock({
  name: "sigmoidGated",
  role: sublayerRole,
  options: { at: option.name, sublayer: sublayerRole.option },
  build(b, { at, sublayer }, { out, x }) {
    const opening = b.scratch("opening", 1);
    project(b, x, [opening, unquantised(b, `${at}.weight`, 1, x.width)]);
    sublayer.build(b, { out, x });
    gate(b, out, opening);
  },
});
