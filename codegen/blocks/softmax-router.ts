import { defineBlock, kernel, option } from "../index.ts";
import { routerRole } from "./roles.ts";
import { grouping, groupsOption, routerLogits } from "./scoring.ts";

const routeKernel = kernel("coli_route_softmax", "router/route.h", {
  routes: "routes",
  scores: "floats",
  experts: "int",
  topK: "int",
  renormalise: "bool",
});

/** Takes the top of a softmax over all experts. Renormalised, that equals a softmax over the chosen ones. */
export const softmaxRouter = defineBlock({
  name: "softmaxRouter",
  role: routerRole,
  options: {
    /** The module of the router's `weight`. */
    at: option.name,
    /** How many experts a token goes through. */
    topK: option.size,
    /** The chosen experts' weights are divided by their sum. */
    renormalise: option.bool,
    /** The module has a `bias`, which is added to the logits. */
    logitBias: option.bool.prefault(false),
    /** A factor on the weights. */
    scale: option.float.optional(),
    /** Experts lie in `count` equal groups, and are chosen from the `kept` best. */
    groups: groupsOption,
  },
  build(b, o, { x, experts }) {
    const { topK, renormalise } = o;
    const { scores, routes, choose, chosenAs } = routerLogits(b, o, { x, experts });
    const scoring = { experts, top_k: topK, softmax: true, renormalise };
    if (o.scale || o.groups) return choose({ ...scoring, scale: o.scale ?? 1, ...grouping(b, o, experts) });
    b.call(routeKernel, { routes, scores, experts, topK, renormalise });
    return chosenAs(scoring);
  },
});
