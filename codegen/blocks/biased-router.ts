import { z } from "zod";
import { defineBlock, type Handle, kernel, option, struct } from "../index.ts";
import { project, unquantised } from "./linear.ts";
import { routerRole } from "./roles.ts";

const routeKernel = kernel("coli_route_scored", "router/route.h", {
  routes: "routes",
  scores: "floats",
  scoring: struct("ColiScoring", {
    experts: "int",
    top_k: "int",
    root_softplus: "bool?",
    bias: "vector?",
    table: "integers?",
    renormalise: "bool",
    scale: "float",
  }),
});

/** Scores each expert alone. A learned bias moves the choice but not the weights. */
export const biasedRouter = defineBlock({
  name: "biasedRouter",
  role: routerRole,
  options: {
    at: option.name,
    /** The tensor, beside `at`. */
    bias: option.name,
    topK: option.size,
    score: z.enum(["sigmoid", "root-softplus"]).default("sigmoid"),
    renormalise: option.bool.prefault(true),
    scale: option.float,
    /** In these layers a tensor gives each token id its experts, and there is no bias. */
    table: z.strictObject({ when: option.bool, name: option.name, vocabulary: option.size }).optional(),
  },
  build(b, o, { x, experts }) {
    b.require(o.topK.le(experts), o.topK, "must be at most", experts);
    const scores = b.scratch("scores", experts);
    const routes = b.scratchOf("route", "routes", o.topK);
    project(b, x, [scores, unquantised(b, `${o.at}.weight`, experts, x.width)]);
    const chooser: { table?: Handle<"integers">; bias?: Handle<"vector"> } = {};
    b.when(
      o.table?.when ?? false,
      () => {
        if (o.table) chooser.table = b.integers({ name: o.table.name, shape: [o.table.vocabulary, o.topK] }, experts);
      },
      () => {
        chooser.bias = b.vector({ name: o.bias, shape: [experts] }, { spread: 0.05 });
      },
    );
    const scoring = { experts, top_k: o.topK, root_softplus: o.score === "root-softplus" || undefined, ...chooser };
    b.call(routeKernel, { routes, scores, scoring: { ...scoring, renormalise: o.renormalise, scale: o.scale } });
    return routes;
  },
});
