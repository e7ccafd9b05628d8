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
  }),
});
const rotateKernel = kernel("coli_rope", "attention/rope.h", {
  x: "floats",
  table: "floats",
  heads: "int",
  dims: "int",
});

/** Rotary positions, which pair the two halves of a head. */
export const rope = defineBlock({
  name: "rope",
  role: positionsRole,
  options: {
    theta: option.float,
    scaling: option.int.prefault(0),
    factor: option.float.prefault(1),
    trainedContext: option.size.prefault(1),
    slowTurns: option.float.prefault(1),
    fastTurns: option.float.prefault(32),
    amplitude: option.float.prefault(1),
    /** Keys of `ropeConfig` that only refuse. */
    pins: z.unknown().optional(),
  },
  build(b, o, { x, heads, headDim: dims }) {
    const { theta, scaling, factor, amplitude } = o;
    const stretch = { trained_context: o.trainedContext, slow_turns: o.slowTurns, fast_turns: o.fastTurns };
    const settings = { theta, scaling, factor, ...stretch, amplitude };
    const table = b.beforeLayers("rope", [dims, ...Object.values(settings)], () => {
      b.require(dims.isMultipleOf(2), dims, "must be even");
      b.require(factor.gt(0), factor, "is missing");
      const table = b.scratch("angles", dims);
      b.call(tableKernel, { table, dims, rope: settings });
      return table;
    });
    b.call(rotateKernel, { x, table, heads, dims });
  },
});

export type RopeConfig = Record<"theta" | "factor" | "slowTurns" | "fastTurns" | "amplitude", Float> & {
  scaling: ChoiceField<(typeof SCALINGS)[number]>;
  trainedContext: Int;
  pins: Record<string, Pinned>;
};

/** The options of `rope`, as transformers 4 (`rope_scaling`) and 5 (`rope_parameters`) spell them. */
export function ropeConfig(defaults: { theta: number; maxPositions: IntLike }): RopeConfig {
  const keys = (...names: string[]): string[] =>
    ["rope_scaling", "rope_parameters"].flatMap((section) => names.map((name) => `${section}.${name}`));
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
      partial: pinned(1, ...keys("partial_rotary_factor"), "partial_rotary_factor"),
      magnitude: pinned(0, ...keys("mscale_all_dim")),
      truncate: pinned(true, ...keys("truncate")),
    },
  };
}
