import { z } from "zod";
import { defineBlock, type Handle, option } from "../index.ts";
import { routerRole } from "./roles.ts";
import { grouping, groupsOption, routerLogits } from "./scoring.ts";

/** Scores the experts and takes the top. A learned bias moves the choice but not the weights. */
export const biasedRouter = defineBlock({
  name: "biasedRouter",
  role: routerRole,
  options: {
    /** The module of the router's `weight`. */
    at: option.name,
    /** How many experts a token goes through. */
    topK: option.size,
    /** The tensor, beside `at`. */
    bias: option.name,
    /** The bias has the shape [1, experts]. */
    biasAsRow: z.boolean().default(false),
    /** Where this holds, the rows of images and sounds are chosen with another bias. */
    mediaBias: z.strictObject({ when: option.bool, name: option.name }).optional(),
    /** What turns the logits into scores. */
    score: z.enum(["sigmoid", "root-softplus", "softmax"]).default("sigmoid"),
    /** The chosen experts' weights are divided by their sum. */
    renormalise: option.bool.prefault(true),
    /** A factor on the weights. */
    scale: option.float.prefault(1),
    /** Experts lie in `count` equal groups, and are chosen from the `kept` best. */
    groups: groupsOption,
    /** In these layers a tensor gives each token id its experts, and there is no bias. */
    table: z.strictObject({ when: option.bool, name: option.name, vocabulary: option.size }).optional(),
  },
  build(b, o, { x, experts }) {
    const { choose } = routerLogits(b, o, { x, experts });
    const groups = grouping(b, o, experts);
    const biasShape = o.biasAsRow ? [1, experts] : [experts];
    const chooser: { table?: Handle<"integers">; bias?: Handle<"vector"> } = {};
    b.when(
      o.table?.when ?? false,
      () => {
        if (o.table) chooser.table = b.integers({ name: o.table.name, shape: [o.table.vocabulary, o.topK] }, experts);
      },
      () => {
        chooser.bias = b.vector({ name: o.bias, shape: biasShape }, { spread: 0.05 });
      },
    );
    const media = o.mediaBias && {
      media_apart: o.mediaBias.when,
      // A checkpoint that was stripped of its tower may lack it. A plan, which sees no tensors, counts it.
      media_bias: b.vectorIf(
        o.mediaBias.when.and(b.hasTensor(o.mediaBias.name).or(b.hasTensor(`${o.at}.weight`).not())),
        { name: o.mediaBias.name, shape: biasShape },
        { spread: 0.2 },
      ),
    };
    const score = {
      root_softplus: o.score === "root-softplus" || undefined,
      softmax: o.score === "softmax" || undefined,
    };
    const weights = { renormalise: o.renormalise, scale: o.scale };
    return choose({ experts, top_k: o.topK, ...score, ...chooser, ...media, ...groups, ...weights });
  },
});
