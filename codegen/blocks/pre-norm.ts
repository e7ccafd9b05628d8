import { z } from "zod";
import { defineBlock, kernel, option } from "../index.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

const addKernel = kernel("coli_add", "residual/add.h", { x: "floats", branch: "floats", width: "int", scale: "float" });

/** The plain residual stream: x += scale × sublayer(norm(x)), and a norm at the end. */
export const preNorm = defineBlock({
  name: "preNorm",
  role: residualRole,
  options: {
    norm: normRole.option,
    scale: option.float.prefault(1),
    names: z
      .strictObject({
        mixer: option.name.default("input_layernorm"),
        feedForward: option.name.default("post_attention_layernorm"),
        final: option.name.default("norm"),
      })
      .prefault({}),
  },
  build(b, { norm, scale, names }, { embedded: x }): Stream {
    const normed = b.scratch("normed", x.width);
    const branch = b.scratch("branch", x.width);
    return {
      rows: x,
      around(slot, sublayer) {
        norm.build(b, { name: names[slot], out: normed, x });
        sublayer({ out: branch, x: normed });
        b.call(addKernel, { x, branch, width: x.width, scale });
      },
      merge() {
        norm.build(b, { name: names.final, out: normed, x });
        return normed;
      },
    };
  },
});
