import { defineBlock, kernel, option, struct } from "../index.ts";
import { expertLayoutRole, separateExperts } from "./expert-layout.ts";
import { innerWidth } from "./gated-mlp.ts";
import { routerRole, sublayerRole } from "./roles.ts";

const mixtureKernel = kernel("coli_mixture", "expert/mixture.h", {
  out: "floats",
  in: "floats",
  experts: "experts",
  routes: "routes",
  topK: "int",
  width: "int",
  scratch: struct("ColiMixtureScratch", { order: "int32s", inner: "floats", results: "floats" }),
});

/** Routed SwiGLU experts, leased from the expert store. */
export const experts = defineBlock({
  name: "experts",
  role: sublayerRole,
  options: {
    at: option.name,
    count: option.size,
    inner: option.size,
    router: routerRole.option,
    layout: expertLayoutRole.option.default(() => separateExperts({})),
  },
  build(b, { at, count, inner, router, layout }, { out, x }) {
    b.within(at, () => {
      const { width } = x;
      const { routes, topK } = router.build(b, { x, experts: count });
      const experts = layout.build(b, { count, topK, width, inner });
      const scratch = {
        order: b.scratchOf("int32", "order", topK.times(2)),
        inner: b.scratch("inner", topK.times(innerWidth(inner))),
        results: b.scratch("results", topK.times(width)),
      };
      b.call(mixtureKernel, { out, in: x, experts, routes, topK, width, scratch });
    });
  },
});
