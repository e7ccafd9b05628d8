// The norms of the residual stream, and where they stand.
import { block, type Code, code, doubt, literal, options } from "../code.ts";
import type { Keys } from "../keys.ts";
import type { Module } from "../tensors.ts";
import { FLOAT, factor, UNSCALED } from "./factors.ts";
import type { Match, Site } from "./matcher.ts";

const FEED_FORWARD = /feed_?forward|mlp|ffn?|moe|2/;
const AFTER = /post|after/;

export function streamNorms(module: Module, width: number): string[] {
  return module.modules((shape, name) => String(shape) === `${width}` && !name.includes("."));
}

export function normKind(eps: Code, hasBias: boolean, likely: "offset" | "centred" | undefined): Code {
  const centred = (bias?: string): Code => block("rms-norm", "layerNorm", { eps, bias });
  if (hasBias) return centred();
  const offset = { code: block("rms-norm", "rmsNorm", { eps, gain: literal("1+w") }), says: "RMS, times 1 + w" };
  const unbiased = { code: centred("false"), says: "a layer norm" };
  return doubt("the kind of norm", "block", [
    likely && { offset, centred: unbiased }[likely],
    { code: block("rms-norm", "rmsNorm", { eps }), says: "RMS, times w" },
    offset,
    unbiased,
  ]);
}

function branchScale(keys: Keys, layers: Code): Code {
  return factor(keys, "the sublayers' factor", "branchScale", [UNSCALED], (key) => {
    const byDepth = {
      code: code`${key.code}.over(${FLOAT}.of(${layers}).pow(0.5))`,
      says: `${key.says} / the root of the depth`,
    };
    return /depth/.test(key.says) ? [byDepth, key] : [key];
  });
}

/** `norms` are a layer's, and `final` is the head's. */
export function matchResidual(norms: readonly string[], final: string, site: Site, layers: Code): Match | undefined {
  // In the order in which a layer would run them.
  const byWords = (name: string): number => 2 * Number(FEED_FORWARD.test(name)) + Number(AFTER.test(name));
  // Beside another norm after the mixer, the usual one keeps its usual place, ahead of the feed-forward.
  const isDoubled = norms.filter((name) => byWords(name) === 1).length > 1;
  const place = (name: string): number => (isDoubled && name === "post_attention_layernorm" ? 2 : byWords(name));
  const [a, b, c, d] = norms.toSorted((x, y) => place(x) - place(y));
  const residual = (name: string, given: Record<string, [found: unknown, usual: unknown]>, scale?: Code): Match => {
    const renamed = Object.entries({ ...given, final: [final, "norm"] }).flatMap(([key, [found, usual]]) =>
      String(found) === String(usual) ? [] : [[key, literal(found)]],
    );
    const names = renamed.length > 0 ? options(Object.fromEntries(renamed)) : undefined;
    const file = name === "preNorm" ? "pre-norm" : "norm-placements";
    return { says: name, code: block(file, name, { norm: site.norm, scale, names }) };
  };
  const [input, afterMixer, afterFeedForward] = ["input", "post_attention", "post_feedforward"].map(
    (name) => `${name}_layernorm`,
  );
  if (norms.length === 1) return residual("parallelResidual", { both: [a, input] });
  if (norms.length === 4) {
    return residual("sandwichNorm", {
      mixer: [
        [a, b],
        [input, afterMixer],
      ],
      feedForward: [
        [c, d],
        ["pre_feedforward_layernorm", afterFeedForward],
      ],
    });
  }
  if (norms.length !== 2) return undefined;
  return norms.every((name) => AFTER.test(name))
    ? residual("postNorm", { mixer: [a, afterMixer], feedForward: [b, afterFeedForward] })
    : residual("preNorm", { mixer: [a, input], feedForward: [b, afterMixer] }, branchScale(site.keys, layers));
}
