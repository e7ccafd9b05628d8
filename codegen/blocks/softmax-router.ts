import { defineBlock, kernel, option } from "../index.ts";
import { project, unquantised } from "./linear.ts";
import { routerRole } from "./roles.ts";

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
  options: { at: option.name, topK: option.size, renormalise: option.bool },
  build(b, { at, topK, renormalise }, { x, experts }) {
    b.require(topK.le(experts), topK, "must be at most", experts);
    const scores = b.scratch("scores", experts);
    const routes = b.scratchOf("route", "routes", topK);
    project(b, x, [scores, unquantised(b, `${at}.weight`, experts, x.width)]);
    b.call(routeKernel, { routes, scores, experts, topK, renormalise });
    return routes;
  },
});
