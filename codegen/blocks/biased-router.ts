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
    groups: "int?",
    kept_groups: "int?",
  }),
});

/** COLI_MOST_GROUPS */
const MOST_GROUPS = 64;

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
    /** Experts lie in `count` equal groups, and are chosen from the `kept` best. */
    groups: z.strictObject({ count: option.size, kept: option.size }).optional(),
    /** In these layers a tensor gives each token id its experts, and there is no bias. */
    table: z.strictObject({ when: option.bool, name: option.name, vocabulary: option.size }).optional(),
  },
  build(b, o, { x, experts }) {
    b.require(o.topK.le(experts), o.topK, "must be at most", experts);
    if (o.groups) {
      const { count, kept } = o.groups;
      const size = experts.over(count);
      b.require(count.le(MOST_GROUPS), count, `must be at most ${MOST_GROUPS}`);
      b.require(experts.isMultipleOf(count), experts, "must be a multiple of", count);
      b.require(count.le(kept).or(size.ge(2)), count, "must leave two experts to a group");
      b.require(o.topK.le(size.times(kept)), kept, "leaves fewer experts than", o.topK);
    }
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
    const groups = { groups: o.groups?.count, kept_groups: o.groups?.kept };
    b.call(routeKernel, {
      routes,
      scores,
      scoring: { ...scoring, ...groups, renormalise: o.renormalise, scale: o.scale },
    });
    return routes;
  },
});
