import { block, type Code, doubt, literal } from "../code.ts";
import { field, isSize } from "../keys.ts";
import type { Matcher, Site } from "./matcher.ts";

const outputNorm = ({ eps }: Site): Code => block("rms-norm", "rmsNorm", { eps });

export const matchHeadDecay: Matcher = (module, site) => {
  const { keys } = site;
  const packed = module.has("in_proj_qkvz", "in_proj_ba");
  const inputs = (packed ? ["qkvz", "ba"] : ["qkv", "z", "a", "b"]).map((name) => `in_proj_${name}`);
  const parts = [...inputs, "conv1d", "norm", "out_proj"];
  if (!module.has(...parts)) return undefined;
  const [valueWidth, valueDim, taps] = [module.columns("out_proj"), module.rows("norm"), module.columns("conv1d")];
  const keyWidth = (module.rows("conv1d") - valueWidth) / 2;
  const divides = (value: unknown): boolean => isSize(value) && keyWidth % value === 0;
  const [[headsKey], [dimKey]] = [keys.named("deltaKeyHeads", divides), keys.named("deltaKeyDim", divides)];
  const keyHeads = keys.number(headsKey) || keyWidth / (keys.number(dimKey) || valueDim);
  if (!isSize(keyHeads)) return undefined;
  module.takeWeights(...parts);
  module.take("A_log", "dt_bias");
  return {
    says: "headDecayDelta",
    code: block("delta", "headDecayDelta", {
      at: literal(module.path),
      packed: packed ? "true" : undefined,
      keyHeads: keys.size("deltaKeyHeads", keyHeads),
      valueHeads: keys.size("deltaValueHeads", valueWidth / valueDim),
      keyDim: keys.size("deltaKeyDim", keyWidth / keyHeads),
      valueDim: keys.size("deltaValueDim", valueDim),
      taps: keys.size("taps", taps),
      norm: outputNorm(site),
      siluGate: doubt("the gate of the recurrence's output", "bool", [
        { code: "true", says: "SiLU" },
        { code: "false", says: "sigmoid" },
      ]),
    }),
  };
};

export const matchChannelDecay: Matcher = (module, site) => {
  const { keys } = site;
  const streams = ["q", "k", "v"].flatMap((name) => [`${name}_proj`, `${name}_conv1d`]);
  const parts = [...streams, "b_proj", "f_a_proj", "f_b_proj", "o_norm", "o_proj"];
  if (!module.has(...parts)) return undefined;
  const count = module.rows("b_proj");
  const sizes = {
    heads: keys.size("deltaHeads", count),
    headDim: keys.size("deltaDim", module.rows("o_norm")),
    taps: keys.size("taps", module.columns("q_conv1d")),
  };
  const rates = module.shape("A_log") ?? [count];
  const bound = keys.where((value) => typeof value === "number" && value < 0).find((key) => /lower_bound/.test(key));
  module.takeWeights(...parts, "g_a_proj", "g_b_proj");
  module.take("A_log", "dt_bias");
  return {
    says: "channelDecayDelta",
    code: block("delta", "channelDecayDelta", {
      at: literal(module.path),
      ...sizes,
      norm: outputNorm(site),
      fullRankGate: module.takeWeights("g_proj") ? "true" : undefined,
      lowerBound: bound && field("lowerBound", "float", [bound], ".signed().default(0)"),
      rateShape:
        String(rates) === String(count)
          ? undefined
          : ["[", ...rates.map((size): Code => [size === count && size > 1 ? sizes.heads : String(size), ", "]), "]"],
    }),
  };
};
