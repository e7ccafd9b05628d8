// Matches each layer's mixer and feed-forward, and joins the kinds that there are by the config's rules.
import { block, type Code, guess, isSame, literal } from "./code.ts";
import { isSize } from "./keys.ts";
import { expertRule, kindLists, kindRule, ruleFor } from "./layer-rules.ts";
import type { Match, Matcher, Site } from "./matchers/matcher.ts";
import { activation } from "./matchers/mlp.ts";
import type { Module } from "./tensors.ts";

export interface Kind extends Match {
  readonly layers: number[];
}

function matchLayer(layer: Module, matchers: readonly Matcher[], site: Site): Match | undefined {
  for (const matcher of matchers) {
    for (const child of layer.children()) {
      const match = matcher(layer.at(child), site, layer);
      if (match) return match;
    }
  }
  return undefined;
}

export function kindsOfLayers(layers: readonly Module[], matchers: readonly Matcher[], site: Site): Kind[] {
  const kinds: Kind[] = [];
  const seen = new Map<string, { match: Match | undefined; taken: string[] }>();
  for (const [index, layer] of layers.entries()) {
    // Layers with the same tensors are matched once.
    const names = layer.names().sort();
    const signature = JSON.stringify(names.map((name) => [name, layer.shape(name)]));
    const { match, taken } = seen.get(signature) ?? {
      match: matchLayer(layer, matchers, site),
      taken: names.filter((name) => !layer.shape(name)),
    };
    seen.set(signature, { match, taken });
    for (const name of taken) layer.take(name);
    const kind = kinds.find((each) => each.code === match?.code || isSame(each.code, match?.code));
    if (kind) kind.layers.push(index);
    else if (match) kinds.push({ ...match, layers: [index] });
  }
  return kinds;
}

const byLayer = (when: Code, use: Code, otherwise: Code): Code =>
  block("by-layer", "byLayer", { when, use, otherwise });

/** Other sizes may have dense layers, where the config has a rule for them and a width. */
function withDenseLayers({ keys, layers }: Site, kind: Kind): Code {
  const rule = expertRule(keys);
  const [inner] = keys.named("inner", isSize);
  if (!rule || !inner || !kind.layers.every(rule.holds)) return kind.code;
  const list = kindLists(keys, layers).find((key) => (keys.get(key) as string[]).every((name) => name === "sparse"));
  const dense = block("gated-mlp", "gatedMlp", {
    at: literal("mlp"),
    inner: keys.int("inner", [inner], `.default(${keys.number(inner)})`),
    activation: activation(keys),
  });
  const unseen = guess("dense layers", "gatedMlp, in sizes that have any; this one has none", dense);
  return byLayer((list ? kindRule(keys, list, ["sparse"], rule) : rule).code, kind.code, unseen);
}

/** One block for all layers, and a line of the report for each kind. */
export function joinKinds(slot: string, kinds: readonly Kind[], site: Site): { code: Code; says: string[] } {
  const [first, ...rest] = kinds.toSorted(
    (a, b) => Number(b.hasExperts ?? false) - Number(a.hasExperts ?? false) || a.layers.length - b.layers.length,
  ) as [Kind, ...Kind[]];
  const count = `${first.layers.length} of ${site.layers} layers`;
  if (rest.length === 0) {
    const isAlone = first.hasExperts && first.layers.length === site.layers;
    return { code: isAlone ? withDenseLayers(site, first) : first.code, says: [`${slot}, ${count}: ${first.says}`] };
  }
  const rule = ruleFor(site.keys, `${first.says.split(" ")[0]} in layers ${first.layers.slice(0, 4).join(", ")}`, {
    wanted: first.layers,
    among: kinds.flatMap(({ layers }) => layers),
    topic: slot === "mixer" ? /att|layer_types/ : /mlp|moe|dense|expert|sparse_step/,
    likely: first.hasExperts ? expertRule(site.keys) : undefined,
  });
  const others = joinKinds(slot, rest, site);
  return {
    code: byLayer(rule.code, first.code, others.code),
    says: [`${slot}, ${count} (${rule.says}): ${first.says}`, ...others.says],
  };
}
