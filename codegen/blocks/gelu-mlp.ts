import { z } from "zod";
import { type Bool, type BoolLike, type Builder, choice, defineBlock, kernel, option, type Rows } from "../index.ts";
import { linear, project, projected } from "./linear.ts";
import { sublayerRole } from "./roles.ts";

const geluKernel = kernel("coli_gelu", "residual/gelu.h", { x: "floats", width: "int", tanh_form: "bool" });

/** x = GELU(x) */
export function activate(b: Builder, x: Rows, tanh: BoolLike): void {
  b.call(geluKernel, { x, width: x.width, tanh_form: tanh });
}

/** The `tanh` of `geluMlp`, from a key that names an activation as transformers does. Others than GELU are refused. */
export function isTanhGelu(key: string, absent: "gelu" | "gelu_pytorch_tanh"): Bool {
  const others = ["gelu", "gelu_pytorch_tanh", "gelu_new"].filter((name) => name !== absent);
  return choice([absent, ...others], key)
    .is("gelu")
    .not();
}

/** A dense feed-forward with no gate: two projections, and GELU between them. */
export const geluMlp = defineBlock({
  name: "geluMlp",
  role: sublayerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** The width between the projections. */
    inner: option.size,
    /** The projections' modules. */
    names: z.tuple([option.name, option.name]).default(["fc1", "fc2"]),
    /** GELU's approximation by tanh. */
    tanh: option.bool.prefault(false),
    /** Both projections have biases. */
    bias: option.bool.prefault(true),
  },
  build(b, { at, inner, names: [up, down], tanh, bias }, { out, x }) {
    b.within(at, () => {
      const between = projected(b, x, up, "inner", inner, bias);
      activate(b, between, tanh);
      project(b, between, [out, linear(b, down, out.width, inner, bias)]);
    });
  },
});
