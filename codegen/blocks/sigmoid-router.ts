import { defineBlock, option } from "../index.ts";
import { routerRole } from "./roles.ts";
import { grouping, groupsOption, routerLogits } from "./scoring.ts";

/** Scores each expert by the sigmoid of its logit, and takes the top. */
export const sigmoidRouter = defineBlock({
  name: "sigmoidRouter",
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
    const { choose } = routerLogits(b, o, { x, experts });
    const scoring = { experts, top_k: o.topK, renormalise: o.renormalise, scale: o.scale ?? 1 };
    return choose({ ...scoring, ...grouping(b, o, experts) });
  },
});
