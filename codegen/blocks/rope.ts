import { z } from "zod";
import {
  type ChoiceField,
  choice,
  defineBlock,
  type Float,
  float,
  type Int,
  type IntLike,
  int,
  kernel,
  option,
  type Pinned,
  pinned,
  type Rows,
  struct,
} from "../index.ts";
import { positionsRole } from "./roles.ts";

/** Values of `rope_type`, in the order of ColiRopeScaling. */
const SCALINGS = ["default", "linear", "llama3", "yarn"] as const;

const tableKernel = kernel("coli_rope_table", "attention/rope.h", {
  table: "floats",
  dims: "int",
  rope: struct("ColiRope", {
    theta: "float",
    scaling: "int",
    factor: "float",
    trained_context: "int",
    slow_turns: "float",
    fast_turns: "float",
    amplitude: "float",
    lag: "int?",
  }),
});
const rotateKernel = kernel("coli_rope", "attention/rope.h", {
  x: "floats",
  table: "floats",
  rotation: struct("ColiRotation", {
    heads: "int",
    head_dim: "int",
    first: "int?",
    dims: "int",
    adjacent: "bool?",
    inverse: "bool?",
  }),
});

/** Rotary positions. */
export const rope = defineBlock({
  name: "rope",
  role: positionsRole,
  options: {
    theta: option.float,
    /** How many of a head's values are rotated, and at which end; by default all. */
    dims: option.size.optional(),
    end: z.enum(["start", "end"]).default("start"),
    pairs: z.enum(["halves", "adjacent"]).default("halves"),
    scaling: option.int.prefault(0),
    factor: option.float.prefault(1),
    trainedContext: option.size.prefault(1),
    slowTurns: option.float.prefault(1),
    fastTurns: option.float.prefault(32),
    amplitude: option.float.prefault(1),
    /** Keys of `ropeConfig` that only refuse. */
    pins: z.unknown().optional(),
  },
  build(b, o, { x, heads, headDim, lag, inverse }) {
    const dims = o.dims ?? headDim;
    b.require(dims.le(headDim), dims, "must be at most", headDim);
    const { theta, scaling, factor, amplitude } = o;
    const stretch = { trained_context: o.trainedContext, slow_turns: o.slowTurns, fast_turns: o.fastTurns };
    const settings = { theta, scaling, factor, ...stretch, amplitude, ...(lag && { lag }) };
    const fill = (): Rows => {
      b.require(dims.isMultipleOf(2), dims, "must be even");
      b.require(factor.gt(0), factor, "is missing");
      const table = b.scratch("angles", dims);
      b.call(tableKernel, { table, dims, rope: settings });
      return table;
    };
    // A lag may differ from layer to layer, so its table isn't shared.
    const table = lag ? fill() : b.beforeLayers("rope", [dims, ...Object.values(settings)], fill);
    const first = o.end === "end" ? headDim.minus(dims) : undefined;
    const adjacent = o.pairs === "adjacent" || undefined;
    b.call(rotateKernel, { x, table, rotation: { heads, head_dim: headDim, first, dims, adjacent, inverse } });
  },
});

const PARTIAL_KEYS = ["rope_scaling.", "rope_parameters.", ""].map((section) => `${section}partial_rotary_factor`);

/** The rotated part of a head, from `partial_rotary_factor`. It goes with `ropeConfig({ partial: true })`. */
export function rotatedDims(headDim: Int, defaultShare: number): Int {
  return float(...PARTIAL_KEYS)
    .default(defaultShare)
    .times(headDim)
    .toInt(1, headDim.most);
}

export type RopeConfig = Record<"theta" | "factor" | "slowTurns" | "fastTurns" | "amplitude", Float> & {
  scaling: ChoiceField<(typeof SCALINGS)[number]>;
  trainedContext: Int;
  pins: Record<string, Pinned>;
};

/** The options of `rope`, as transformers 4 (`rope_scaling`) and 5 (`rope_parameters`) spell them. */
export function ropeConfig(defaults: {
  theta: number;
  maxPositions: IntLike;
  partial?: boolean;
  sections?: readonly string[];
}): RopeConfig {
  const keys = (...names: string[]): string[] =>
    (defaults.sections ?? ["rope_scaling", "rope_parameters"]).flatMap((section) =>
      names.map((name) => `${section}.${name}`),
    );
  const scaling = choice(SCALINGS, ...keys("rope_type", "type"));
  const factor = float(...keys("factor")).default(scaling.is("default").pickFloat(1, 0));
  const yarn = scaling.is("yarn");
  return {
    theta: float(...keys("rope_theta"), "rope_theta").default(defaults.theta),
    scaling,
    factor,
    trainedContext: int(...keys("original_max_position_embeddings"))
      .atMost(2 ** 31)
      .default(defaults.maxPositions),
    slowTurns: float(...keys("beta_slow", "low_freq_factor")).default(1),
    fastTurns: float(...keys("beta_fast", "high_freq_factor")).default(yarn.pickFloat(32, 4)),
    amplitude: float(...keys("attention_factor")).default(
      yarn.and(factor.gt(1)).pickFloat(factor.log().times(0.1).plus(1), 1),
    ),
    pins: {
      ...(!defaults.partial && { partial: pinned(1, ...PARTIAL_KEYS) }),
      magnitude: pinned(0, ...keys("mscale_all_dim")),
      truncate: pinned(true, ...keys("truncate")),
    },
  };
}
