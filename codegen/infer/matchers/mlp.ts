// Dense gated feed-forwards, and what experts share with them.
import { block, type Candidate, type Code, doubt, literal, options } from "../code.ts";
import { isPositive, type Keys } from "../keys.ts";
import type { Module } from "../tensors.ts";
import { type Match, type Matcher, type Site, saying } from "./matcher.ts";

const GATE = /gate|^(w1|wi_0|linear)$/;
const UP = /up|^(w3|v1|wi_1|linear_v)$/;
export const DOWN = /down|out|^(w2|fc2|wo|c_proj|linear_1)$/;

export function activation(keys: Keys): Code {
  const name = String(keys.get(keys.named("activation", (value) => typeof value === "string")[0]));
  const [[limitKey], [slopeKey]] = [keys.named("limit", isPositive), keys.named("slope", isPositive)];
  const limit = limitKey ? keys.float("limit", limitKey) : "7";
  const slope = slopeKey ? keys.float("slope", slopeKey) : "1.702";
  const gelu = { code: options({ gelu: "true" }), says: "GELU", pins: { hidden_act: "gelu_pytorch_tanh" } };
  const shifted = {
    code: options({ limit, slope, upOffset: "1" }),
    says: "a clamped, steeper SiLU times (up + 1)",
    pins: { swiglu_limit: limitKey ? null : 7, swiglu_alpha: slopeKey ? null : 1.702 },
  };
  const clamped = limitKey ? { code: options({ limit }), says: `SiLU, clamped at ${limitKey}` } : undefined;
  const silu: Candidate = { code: "{}", says: "SiLU", implied: true, pins: { hidden_act: ["silu", "swish"] } };
  const hinted = [/gelu/.test(name) && gelu, (!!slopeKey || /oai/.test(name)) && shifted, clamped];
  return doubt("the activation", "activation", [...hinted, silu, gelu, shifted]);
}

export interface Gated {
  /** Gate, up and down; or gate and up in one, and down. */
  readonly names: readonly string[];
  readonly inner: number;
}

export function gatedNames(module: Module, width: number): Gated | undefined {
  const matrices = module.modules((shape, name) => shape.length === 2 && !name.includes("."));
  const down = matrices.find((name) => DOWN.test(name) && module.rows(name) === width);
  if (!down) return undefined;
  const inner = module.columns(down);
  const others = matrices.filter((name) => name !== down && module.columns(name) === width);
  const [gate, up] = [GATE, UP].map((words) => others.find((name) => words.test(name) && module.rows(name) === inner));
  if (gate && up && gate !== up) return { names: [gate, up, down], inner };
  const both = others.find((name) => module.rows(name) === 2 * inner);
  return both ? { names: [both, down], inner } : undefined;
}

/** The option `names`, unless they are the default. */
export function namesOption({ names }: Gated): Code | undefined {
  return /^gate_(proj,)?up_proj,down_proj$/.test(String(names)) ? undefined : literal(names);
}

export function mlp(
  module: Module,
  { keys, width }: Site,
  at: string,
  size: (inner: number) => Code,
): Match | undefined {
  const gated = gatedNames(module, width);
  if (!gated) return undefined;
  module.takeWeights(...gated.names);
  const hasBias = module.take(...gated.names.map((name) => `${name}.bias`));
  const name = gated.names.length === 2 ? "fusedMlp" : "gatedMlp";
  return {
    says: saying(name, [hasBias && "biases"]),
    code: block("gated-mlp", name, {
      at: literal(at),
      inner: size(gated.inner),
      names: namesOption(gated),
      bias: keys.flag("mlpBias", hasBias),
      activation: activation(keys),
    }),
  };
}

export const matchMlp: Matcher = (module, site) =>
  mlp(module, site, module.path, (inner) => site.keys.size("inner", inner));
