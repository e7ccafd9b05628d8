import { z } from "zod";
import { defineBlock, option } from "../index.ts";
import { add } from "./elementwise.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

/** The modules of the norms ahead of each sublayer and of the head. */
export const normNames = z
  .strictObject({
    mixer: option.name.default("input_layernorm"),
    feedForward: option.name.default("post_attention_layernorm"),
    final: option.name.default("norm"),
  })
  .prefault({});

/** The plain residual stream: x += scale × sublayer(norm(x)), and a norm at the end. */
export const preNorm = defineBlock({
  name: "preNorm",
  role: residualRole,
  options: {
    norm: normRole.option,
    scale: option.float.prefault(1),
    names: normNames,
  },
  build(b, { norm, scale, names }, { embedded: x }): Stream {
    const normed = b.scratch("normed", x.width);
    const branch = b.scratch("branch", x.width);
    return {
      carried: [x],
      around(slot, sublayer) {
        norm.build(b, { name: names[slot], out: normed, x });
        sublayer({ out: branch, x: normed });
        add(b, x, branch, scale);
      },
      merge() {
        norm.build(b, { name: names.final, out: normed, x });
        return normed;
      },
    };
  },
});
