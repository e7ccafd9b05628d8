import { type BlockOf, type Builder, defineBlock, type Int, kernel, option, type Rows, struct } from "../index.ts";
import { add } from "./elementwise.ts";
import { expertLayoutRole, separateExperts } from "./expert-layout.ts";
import { type Activation, activationOption, activationStruct, innerWidth } from "./gated-mlp.ts";
import { routerRole, sublayerRole } from "./roles.ts";

const mixtureKernel = kernel("coli_mixture", "expert/mixture.h", {
  out: "floats",
  in: "floats",
  experts: "experts",
  routes: "routes",
  topK: "int",
  width: "int",
  activation: activationStruct,
  scratch: struct("ColiMixtureScratch", { order: "int32s", inner: "floats", results: "floats" }),
});

export const expertOptions = {
  at: option.name,
  count: option.size,
  inner: option.size,
  activation: activationOption,
  layout: expertLayoutRole.option.default(() => separateExperts({})),
};

/** Sends each row of `x` through the experts that `routes` names. `out` may be `x`. */
export function mixture(
  b: Builder,
  {
    count,
    inner,
    activation,
    layout,
  }: { count: Int; inner: Int; activation: Activation; layout: BlockOf<typeof expertLayoutRole> },
  { out, x, routes }: { out: Rows; x: Rows; routes: Rows<"route"> },
): void {
  const [topK, width] = [routes.width, x.width];
  const experts = layout.build(b, { count, topK, width, inner });
  const scratch = {
    order: b.scratchOf("int32", "order", topK.times(2)),
    inner: b.scratch("inner", topK.times(innerWidth(inner))),
    results: b.scratch("results", topK.times(width)),
  };
  b.call(mixtureKernel, { out, in: x, experts, routes, topK, width, activation, scratch });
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
    router: routerRole.option,
    shared: sublayerRole.option.optional(),
    /** Otherwise transformers still saves `shared_experts`, as empty tensors. */
    hasShared: option.bool.prefault(true),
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
  },
});
