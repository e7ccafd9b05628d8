import { z } from "zod";
import { type BlockOf, type Builder, defineBlock, kernel, option, type Rows, struct } from "../index.ts";
import { add, scaleBy } from "./elementwise.ts";
import { expertLayoutRole, separateExperts } from "./expert-layout.ts";
import { activationOption, activationStruct, BIAS, biasesStruct, innerWidth } from "./gated-mlp.ts";
import { routerRole, sublayerRole } from "./roles.ts";
import { type Routes, routerStruct } from "./scoring.ts";

const parameters = {
  out: "floats",
  in: "floats",
  experts: "experts",
  routes: "routes",
  topK: "int",
  width: "int",
  activation: activationStruct,
  scratch: struct("ColiMixtureScratch", { order: "int32s", inner: "floats", results: "floats" }),
  router: routerStruct,
} as const;
const mixtureKernel = kernel("coli_mixture", "expert/mixture.h", parameters);
const biasedKernel = kernel("coli_biased_mixture", "expert/mixture.h", { ...parameters, biases: biasesStruct });

export const expertOptions = {
  /** The module that holds its tensors; "" for the layer itself. */
  at: option.name,
  /** Of routed experts. */
  count: option.size,
  /** The width between an expert's projections. */
  inner: option.size,
  /** By default SwiGLU. */
  activation: activationOption,
  /** Where the experts' matrices are; by default in three tensors each. */
  layout: expertLayoutRole.option.default(() => separateExperts({})),
  /** Tensors of [count, 2 × inner] and [count, width]. In the first, gate precedes up, or the two alternate. */
  biases: z
    .strictObject({ gateUp: option.name, down: option.name, interleaved: z.boolean().default(false) })
    .optional(),
};

/** Sends each row of `x` through the experts that `routes` names. `out` may be `x`. */
export function mixture(
  b: Builder,
  { count, inner, activation, layout, biases }: Omit<z.output<z.ZodObject<typeof expertOptions>>, "at">,
  { out, x, routes }: { out: Rows; x: Rows; routes: Routes },
): void {
  const [topK, width] = [routes.width, x.width];
  const experts = layout.build(b, { count, topK, width, inner });
  const scratch = {
    order: b.scratchOf("int32", "order", topK.times(2)),
    inner: b.scratch("inner", topK.times(innerWidth(inner))),
    results: b.scratch("results", topK.times(width)),
  };
  const router = routes.router ?? { scoring: { experts: count, top_k: topK } };
  const values = { out, in: x, experts, routes, topK, width, activation, scratch, router };
  if (biases) {
    const both = b.vector({ name: biases.gateUp, shape: [count, inner.times(2)] }, BIAS);
    const down = b.vector({ name: biases.down, shape: [count, width] }, BIAS);
    const order = biases.interleaved ? { up_first: 1, step: 2 } : { up_first: inner, step: 1 };
    b.call(biasedKernel, { ...values, biases: { gate: both, up: both, down, ...order } });
  } else b.call(mixtureKernel, values);
}

/** out += shared(x) */
export function addShared(
  b: Builder,
  shared: BlockOf<typeof sublayerRole> | undefined,
  { out, x }: { out: Rows; x: Rows },
): void {
  if (!shared) return;
  const rows = b.scratch("shared", out.width);
  shared.build(b, { out: rows, x });
  add(b, out, rows);
}

/** Routed experts, leased from the expert store, and perhaps a shared one that every token goes through. */
export const experts = defineBlock({
  name: "experts",
  role: sublayerRole,
  options: {
    ...expertOptions,
    /** Chooses and weights the experts. */
    router: routerRole.option,
    /** What every token goes through as well. */
    shared: sublayerRole.option.optional(),
    /** Otherwise transformers still saves `shared_experts`, as empty tensors. */
    hasShared: option.bool.prefault(true),
    /** A factor on the sum of the routed and shared experts. */
    outputScale: option.float.optional(),
  },
  build(b, o, site) {
    b.within(o.at, () => {
      b.releasing(() => mixture(b, o, { ...site, routes: o.router.build(b, { x: site.x, experts: o.count }) }));
      b.when(
        o.hasShared,
        () => addShared(b, o.shared, site),
        () => b.unused("shared_experts.*"),
      );
    });
    scaleBy(b, site.out, site.out.width, o.outputScale);
  },
});
