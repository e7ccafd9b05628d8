// What the routers share: their logits, groups of experts, and the kernel that scores and chooses.
import { z } from "zod";
import {
  type Arguments,
  type Bool,
  type Builder,
  type FloatLike,
  type Int,
  type IntLike,
  kernel,
  option,
  type Rows,
  struct,
} from "../index.ts";
import { project, unquantised } from "./linear.ts";

const scoringStruct = struct("ColiScoring", {
  experts: "int",
  top_k: "int",
  root_softplus: "bool?",
  softmax: "bool?",
  bias: "vector?",
  table: "integers?",
  renormalise: "bool?",
  scale: "float?",
  shared: "int?",
  gain: "vector?",
  groups: "int?",
  kept_groups: "int?",
  by_best: "bool?",
  media_apart: "bool?",
  media_bias: "vector?",
});
type Scoring = Arguments<typeof scoringStruct.fields>;

const scoredKernel = kernel("coli_route_scored", "router/route.h", {
  routes: "routes",
  scores: "floats",
  scoring: scoringStruct,
});

export const routerStruct = struct("ColiRouter", {
  in: "floats?",
  weight: "matrix?",
  bias: "vector?",
  scoring: scoringStruct,
});

/** With its `router`, the layer before can guess these routes and read their experts early. */
export type Routes = Rows<"route"> & { readonly router?: Arguments<typeof routerStruct.fields> };

interface Logits {
  readonly scores: Rows;
  readonly routes: Rows<"route">;
  /** Scores the logits and takes the top. */
  choose(scoring: Scoring & { readonly scale: FloatLike }): Routes;
  /** The routes, once another kernel has made the choice that this scoring would. */
  chosenAs(scoring: Scoring): Routes;
}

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
): Logits {
  b.require(topK.le(experts), topK, "must be at most", experts);
  const scores = b.scratch("scores", experts.plus(shared));
  const routes = b.scratchOf("route", "routes", topK);
  const { matrix } = unquantised(b, `${at}.weight`, scores.width, x.width);
  const bias = b.vectorIf(logitBias ?? false, { name: `${at}.bias`, shape: [scores.width] }, { spread: 0.2 });
  project(b, x, [scores, { matrix, bias }]);
  const chosenAs = ({ scale, gain, ...scoring }: Scoring): Routes => ({
    ...routes,
    router: { in: x, weight: matrix, bias, scoring },
  });
  const choose: Logits["choose"] = (scoring) => {
    b.call(scoredKernel, { routes, scores, scoring });
    return chosenAs(scoring);
  };
  return { scores, routes, choose, chosenAs };
}
