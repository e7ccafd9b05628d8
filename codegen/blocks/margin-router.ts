import { defineBlock, kernel, option } from "../index.ts";
import { routerRole } from "./roles.ts";
import { routerLogits } from "./scoring.ts";

const routeKernel = kernel("coli_route_within_margin", "router/route.h", {
  routes: "routes",
  scores: "floats",
  experts: "int",
  topK: "int",
  margin: "float",
});

/** SparseMixer: takes the top logits, and weights each by a softmax over itself and those close behind it. */
export const marginRouter = defineBlock({
  name: "marginRouter",
  role: routerRole,
  options: {
    /** The module of the router's `weight`. */
    at: option.name,
    /** How many experts a token goes through. */
    topK: option.size,
    /** How far behind a logit may be, as a share of its size. */
    margin: option.float,
  },
  build(b, o, { x, experts }) {
    const { scores, routes, chosenAs } = routerLogits(b, o, { x, experts });
    b.call(routeKernel, { routes, scores, experts, topK: o.topK, margin: o.margin });
    return chosenAs({ experts, top_k: o.topK, softmax: true });
  },
});
