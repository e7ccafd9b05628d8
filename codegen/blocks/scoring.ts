// What the routers share: their logits, groups of experts, and the kernel that scores and chooses.
import { z } from "zod";
import { type Bool, type Builder, type Int, type IntLike, kernel, option, type Rows, struct } from "../index.ts";
import { project, unquantised } from "./linear.ts";

export const scoredKernel = kernel("coli_route_scored", "router/route.h", {
  routes: "routes",
  scores: "floats",
  scoring: struct("ColiScoring", {
    experts: "int",
    top_k: "int",
    root_softplus: "bool?",
    softmax: "bool?",
    bias: "vector?",
    table: "integers?",
    renormalise: "bool",
    scale: "float",
    shared: "int?",
    gain: "vector?",
    groups: "int?",
    kept_groups: "int?",
    by_best: "bool?",
  }),
});

/** COLI_MOST_GROUPS */
const MOST_GROUPS = 64;

export const groupsOption = z
  .strictObject({
    /** How many equal groups the experts lie in. */
    count: option.size,
    /** How many of the groups a token chooses from. */
    kept: option.size,
    /** A group's merit: the sum of its two best scores, or its best alone. */
    by: z.enum(["best-two", "best"]).default("best-two"),
  })
  .optional();

/** Checks the groups, and answers their fields of ColiScoring. */
export function grouping(
  b: Builder,
  { groups, topK }: { groups?: z.output<typeof groupsOption>; topK: Int },
  experts: Int,
): { groups?: Int; kept_groups?: Int; by_best?: boolean | undefined } {
  if (!groups) return {};
  const { count, kept, by } = groups;
  const size = experts.over(count);
  b.require(count.le(MOST_GROUPS), count, `must be at most ${MOST_GROUPS}`);
  b.require(experts.isMultipleOf(count), experts, "must be a multiple of", count);
  if (by === "best-two") b.require(count.le(kept).or(size.ge(2)), count, "must leave two experts to a group");
  b.require(topK.le(size.times(kept)), kept, "leaves fewer experts than", topK);
  return { groups: count, kept_groups: kept, by_best: by === "best" || undefined };
}

/** Each row's logits, by module `at`, and room for its routes. `shared` logits follow those of the routed experts. */
export function routerLogits(
  b: Builder,
  { at, topK, logitBias }: { at: string; topK: Int; logitBias?: Bool },
  { x, experts }: { x: Rows; experts: Int },
  shared: IntLike = 0,
): { scores: Rows; routes: Rows<"route"> } {
  b.require(topK.le(experts), topK, "must be at most", experts);
  const scores = b.scratch("scores", experts.plus(shared));
  const routes = b.scratchOf("route", "routes", topK);
  const { matrix } = unquantised(b, `${at}.weight`, scores.width, x.width);
  const bias = b.vectorIf(logitBias ?? false, { name: `${at}.bias`, shape: [scores.width] }, { spread: 0.2 });
  project(b, x, [scores, { matrix, bias }]);
  return { scores, routes };
}
