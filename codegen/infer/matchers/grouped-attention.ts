import { block, type Code, code, doubt, type Field, guess, literal, local, options } from "../code.ts";
import { field, isFlag, isSize, type Keys } from "../keys.ts";
import { expertRule, negated } from "../layer-rules.ts";
import type { Module } from "../tensors.ts";
import { attentionScale, cap } from "./factors.ts";
import { matchBlockIndexer } from "./indexers.ts";
import { type Matcher, type Site, saying } from "./matcher.ts";
import { layersWithRope, positions, rotatedPart } from "./positions.ts";
import { windowsOf } from "./windows.ts";

const PROJECTIONS = {
  query: ["q_proj", /^(w_?q|q|query|to_q)(_proj|_linear)?$/],
  key: ["k_proj", /^(w_?k|k|key|to_k)(_proj|_linear)?$/],
  value: ["v_proj", /^(w_?v|v|value|to_v)(_proj|_linear)?$/],
  output: ["o_proj", /^(w_?o|o|out|output|dense|to_out|c)(_proj|_linear)?$/],
} as const;

/** How many heads make up `width`, given that the keys' `keyWidth` is whole heads too. */
function headCount(keys: Keys, width: number, keyWidth: number, headDim?: number): { count: number; sure: boolean } {
  const fits = (heads: unknown): boolean => isSize(heads) && width % heads === 0 && keyWidth % (width / heads) === 0;
  const [heads] = keys.named("heads", fits);
  const [dim] = keys.named("headDim", (value) => isSize(value) && fits(width / value));
  const shown = heads ? keys.number(heads) : width / (headDim ?? keys.number(dim));
  if (shown) return { count: shown, sure: true };
  const values = keys.nameless("heads", isSize).map((key) => keys.number(key));
  const pairs = values.filter((count) => fits(count) && values.includes((count * keyWidth) / width));
  const likely = pairs.filter((count) => count > 1 && (width / count) % 2 === 0 && width / count >= 8);
  return { count: likely[0] ?? pairs[0] ?? width / keyWidth, sure: false };
}

function headSizes({ keys, hidden, width: hiddenWidth }: Site, width: number, keyWidth: number, normWidth?: number) {
  const { count, sure } = headCount(keys, width, keyWidth, normWidth);
  const heads = keys.size("heads", count);
  const definitionOf = (size: Code): Code | undefined => (size as Partial<Field>).definition;
  const [whole, parts] = [definitionOf(hidden), definitionOf(heads)];
  const derived =
    whole && parts && !keys.get("head_dim")
      ? field("headDim", "count", ["head_dim"], code`.default(${whole}.over(${parts}))`)
      : code`${hidden}.over(${heads})`;
  const ungrouped =
    parts && !keys.get("num_key_value_heads")
      ? field("kvHeads", "count", ["num_key_value_heads"], code`.default(${parts})`)
      : heads;
  const kvCount = (count * keyWidth) / width;
  return {
    dim: width / count,
    heads: sure ? heads : guess("the number of heads", `${count}, since no key is named like one`, heads),
    kvHeads: keys.size("kvHeads", kvCount, { derived: kvCount === count && ungrouped }),
    headDim: keys.size("headDim", width / count, { derived: width === hiddenWidth && derived }),
  };
}

function queryKeyNorm(module: Module, site: Site, names: readonly [string, string], overHead: boolean): Code {
  module.takeWeights(...names);
  const centred = module.take(...names.map((name) => `${name}.bias`));
  const toggle = site.keys.where((value) => value === true).find((key) => /qk_?(layer)?_?norm/.test(key));
  return options({
    norm: centred ? block("rms-norm", "layerNorm", { eps: site.eps }) : site.norm,
    over: literal(overHead ? "head" : "all-heads"),
    names: names[0] === "q_norm" && names[1] === "k_norm" ? undefined : literal(names),
    when: toggle && field("qkNorm", "flag", [toggle], ".default(true)"),
    afterPositions: doubt("when queries and keys are normalised", "bool", [
      { code: "false", says: "before rope", implied: true },
      { code: "true", says: "after rope" },
    ]),
  });
}

export const matchGroupedAttention: Matcher = (module, site) => {
  const { keys } = site;
  const matrices = module.modules((shape) => shape.length === 2);
  const find = (words: RegExp, among = matrices): string | undefined => among.find((name) => words.test(name));
  const [query, key, value, output] = Object.values(PROJECTIONS).map(([, words]) => find(words));
  const fused = query ? undefined : find(/qkv|query_key_value|W_pack/i);
  const inputs = fused ? [fused] : [query, key, value].filter((name) => name !== undefined);
  if (!output || (!fused && inputs.length < 3)) return undefined;
  const width = module.columns(output);
  const keyWidth = fused ? (module.rows(fused) - width) / 2 : module.rows(key as string);
  if (!isSize(keyWidth) || width % keyWidth !== 0 || module.children().some((name) => /conv/.test(name))) return;

  const vectors = module.modules((shape) => shape.length === 1);
  const [queryNorm, keyNorm] = [find(/^q(uery)?_.*(norm|ln)$/, vectors), find(/^k(ey)?_.*(norm|ln)$/, vectors)];
  const normWidth = queryNorm && module.rows(queryNorm) < width ? module.rows(queryNorm) : undefined;
  const { dim, heads, kvHeads, headDim } = headSizes(site, width, keyWidth, normWidth);
  const gated = query !== undefined && module.rows(query) === 2 * width;
  const gateAt = matrices.find((name) => /^(g|gate|\w+_gate)(_proj)?$/.test(name) && module.rows(name) === width);
  const sinks = module.names().find((name) => /sink/.test(name) && module.shape(name)?.[0] === width / dim);
  const hasBias = module.take(...inputs.map((name) => `${name}.bias`));
  const hasOutputBias = module.take(`${output}.bias`);
  module.takeWeights(...inputs, output, ...(gateAt ? [gateAt] : []));
  if (sinks) module.take(sinks);

  const windows = windowsOf(site);
  const rope = local(
    "positions",
    positions(keys, { dims: rotatedPart(keys, headDim, windows?.slides), slides: windows?.slides }),
  );
  const indexer = matchBlockIndexer(module, site, rope);
  const found = { query, key, value, output };
  const renamed = Object.entries(PROJECTIONS).flatMap(([role, [usual]]) => {
    const name = found[role as keyof typeof found];
    return name && name !== usual ? [[role, literal(name)]] : [];
  });
  const experts = expertRule(keys);
  const isBiasKeyed = keys.named("attentionBias", isFlag).length > 0;
  return {
    says: saying("groupedAttention", [
      fused && "fused projections",
      hasBias && "biases",
      queryNorm && `q/k norm ${normWidth ? "for each head" : "across heads"}`,
      (gated || gateAt) && "an output gate",
      sinks && "sinks",
      windows && "a window",
      indexer && "blockIndexer",
    ]),
    code: block("grouped-attention", "groupedAttention", {
      at: literal(module.path),
      names: renamed.length > 0 ? options(Object.fromEntries(renamed)) : undefined,
      fused: fused && literal(fused),
      heads,
      kvHeads,
      headDim,
      bias: hasBias || isBiasKeyed ? keys.flag("attentionBias", hasBias) : undefined,
      outputBias: hasOutputBias === hasBias ? undefined : String(hasOutputBias),
      gated: gated ? "true" : undefined,
      gateAt: gateAt && literal(gateAt),
      sinks: sinks && literal(sinks),
      qkNorm: queryNorm && keyNorm && queryKeyNorm(module, site, [queryNorm, keyNorm], normWidth !== undefined),
      clip: cap(keys, "the bound on queries, keys and values", "clip"),
      scale: attentionScale(keys, headDim),
      scoreCap: cap(keys, "the soft cap on attention scores", "scoreCap"),
      window: indexer ? undefined : windows?.size,
      positions: rope,
      hasPositions: layersWithRope(keys, windows?.isMixed ? windows.slides : undefined, experts && negated(experts)),
      indexer,
    }),
  };
};
