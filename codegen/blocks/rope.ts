import { z } from "zod";
import {
  Bool,
  type ChoiceField,
  choice,
  defineBlock,
  Float,
  flag,
  float,
  type Int,
  type IntLike,
  int,
  ints,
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
/** With `alpha`, this one only raises theta, and the kernel stretches nothing. */
const WITH_ALPHA = [...SCALINGS, "dynamic"] as const;
const SECTIONS = ["rope_scaling", "rope_parameters"];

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
    fractional: "bool?",
    spatial: "bool?",
    height_pairs: "int?",
    width_pairs: "int?",
  }),
});
export const rotateKernel = kernel("coli_rope", "attention/rope.h", {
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
    /** The base of the frequencies. */
    theta: option.float,
    /** Raises theta by alpha^(dims / (dims - 2)). */
    alpha: option.float.optional(),
    /** How many of a head's values are rotated; by default all. */
    dims: option.size.optional(),
    /** At which end of the head they lie. */
    end: z.enum(["start", "end"]).default("start"),
    /** Which two values turn together: one of each half, or neighbours. */
    pairs: z.enum(["halves", "adjacent"]).default("halves"),
    /** How frequencies are stretched: 0 not at all, 1 linearly, 2 in bands, 3 by YaRN. */
    scaling: option.int.prefault(0),
    /** What a fully stretched frequency is divided by. */
    factor: option.float.prefault(1),
    /** The context before stretching. */
    trainedContext: option.size.prefault(1),
    /** Waves with fewer turns in that context are fully stretched. */
    slowTurns: option.float.prefault(1),
    /** Waves with more are left alone. */
    fastTurns: option.float.prefault(32),
    /** YaRN's ramp between the two may begin and end between pairs. */
    fractional: option.bool.optional(),
    /** A factor on the rotated values. */
    amplitude: option.float.prefault(1),
    /** Images take positions by height and width (interleaved M-RoPE), and later text follows their longer side. */
    spatial: z
      .strictObject({
        /** Every third pair from the second goes by height, up to this many. */
        heightPairs: option.int,
        /** The same by width, from the third. */
        widthPairs: option.int,
      })
      .optional(),
    /** Keys of `ropeConfig` that only refuse. */
    pins: z.unknown().optional(),
  },
  build(b, o, { x, heads, headDim, lag, inverse }) {
    const dims = o.dims ?? headDim;
    b.require(dims.le(headDim), dims, "must be at most", headDim);
    const { scaling, factor, amplitude, alpha, fractional, spatial } = o;
    const theta = alpha ? o.theta.times(alpha.pow(Float.of(dims).over(dims.minus(2).max(1)))) : o.theta;
    const stretch = { trained_context: o.trainedContext, slow_turns: o.slowTurns, fast_turns: o.fastTurns };
    const settings = {
      theta,
      scaling,
      factor,
      ...stretch,
      amplitude,
      ...(lag && { lag }),
      ...(fractional && { fractional }),
      ...(spatial && { spatial: Bool.of(true), height_pairs: spatial.heightPairs, width_pairs: spatial.widthPairs }),
    };
    const fill = (): Rows => {
      b.require(dims.isMultipleOf(2), dims, "must be even");
      b.require(factor.gt(0), factor, "is missing");
      if (alpha) b.require(alpha.gt(0), "the rope type dynamic is implemented only with an alpha");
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

/** The `spatial` of `rope`, from `mrope_section`. */
export function spatialPairs(height: number, width: number): Record<"heightPairs" | "widthPairs", Int> {
  const section = ints(...keysIn(SECTIONS, "mrope_section"));
  const given = section.length.gt(0);
  return { heightPairs: given.pick(section.at(1), height), widthPairs: given.pick(section.at(2), width) };
}

export type RopeConfig = Record<"theta" | "factor" | "slowTurns" | "fastTurns" | "amplitude", Float> & {
  scaling: ChoiceField<(typeof WITH_ALPHA)[number]>;
  trainedContext: Int;
  pins: Record<string, Pinned>;
  fractional?: Bool;
  alpha?: Float;
};

function keysIn(sections: readonly string[], ...names: string[]): string[] {
  return sections.flatMap((section) => names.map((name) => `${section}.${name}`));
}

/** How much YaRN makes up for stretching by `factor`. */
function magnitude(factor: Float, weight?: Float): Float {
  const growth = factor.log().times(0.1);
  return factor.gt(1).pickFloat((weight ? growth.times(weight) : growth).plus(1), 1);
}

const weightOf = (sections: readonly string[], key: string): Float =>
  float(...keysIn(sections, key))
    .signed()
    .default(0);

/** The options of `rope`, as transformers 4 (`rope_scaling`) and 5 (`rope_parameters`) spell them. */
export function ropeConfig(defaults: {
  theta: number;
  maxPositions: IntLike;
  /** Allows `partial_rotary_factor`, which `rotatedDims` reads. */
  partial?: boolean | undefined;
  /** Allows YaRN's `mscale_all_dim`. Latent attention then needs `yarnScoreGain`. */
  mscale?: boolean | undefined;
  /** Allows the type "dynamic", with an `alpha`. */
  alpha?: boolean | undefined;
  /** Where the keys are, for a model with several ropes. */
  sections?: readonly string[];
  /** Theta's key at the top of the config; by default `rope_theta`. */
  thetaKey?: string;
}): RopeConfig {
  const { sections = SECTIONS } = defaults;
  const keys = (...names: string[]): string[] => keysIn(sections, ...names);
  const scaling = choice(defaults.alpha ? WITH_ALPHA : SCALINGS, ...keys("rope_type", "type"));
  const dynamic = defaults.alpha ? scaling.is("dynamic") : undefined;
  const factor = float(...keys("factor")).default(
    scaling
      .is("default")
      .or(dynamic ?? false)
      .pickFloat(1, 0),
  );
  const yarn = scaling.is("yarn");
  const [own, all] = [weightOf(sections, "mscale"), weightOf(sections, "mscale_all_dim")];
  const weighted = all
    .gt(0)
    .and(own.gt(0))
    .and(defaults.mscale ?? false);
  const amplitude = weighted.pickFloat(magnitude(factor, own).over(magnitude(factor, all)), magnitude(factor));
  return {
    theta: float(...keys("rope_theta"), defaults.thetaKey ?? "rope_theta").default(defaults.theta),
    scaling,
    factor,
    trainedContext: int(...keys("original_max_position_embeddings"))
      .atMost(2 ** 31)
      .default(defaults.maxPositions),
    slowTurns: float(...keys("beta_slow", "low_freq_factor")).default(1),
    fastTurns: float(...keys("beta_fast", "high_freq_factor")).default(yarn.pickFloat(32, 4)),
    amplitude: float(...keys("attention_factor")).default(yarn.pickFloat(amplitude, 1)),
    ...(dynamic && { alpha: dynamic.pickFloat(float(...keys("alpha")).default(0), 1) }),
    // transformers reads `truncate` only where a model has one rope.
    ...(!defaults.sections && {
      fractional: flag(...keys("truncate"))
        .default(true)
        .not(),
    }),
    pins: {
      ...(!defaults.partial && { partial: pinned(1, ...PARTIAL_KEYS) }),
      ...(!defaults.mscale && { magnitude: pinned(0, ...keys("mscale_all_dim")) }),
      ...(defaults.sections && { truncate: pinned(true, ...keys("truncate")) }),
    },
  };
}

/** The `scoreGain` of `latentAttention`, from `mscale_all_dim`. It goes with `ropeConfig({ mscale: true })`. */
export function yarnScoreGain({ scaling, factor }: RopeConfig): Float {
  return scaling.is("default").pickFloat(1, magnitude(factor, weightOf(SECTIONS, "mscale_all_dim")).pow(2));
}
