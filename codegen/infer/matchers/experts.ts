import { block, type Code, code, doubt, literal } from "../code.ts";
import type { Module } from "../tensors.ts";
import { takeSeparate, takeStacked } from "./expert-layouts.ts";
import { UNSCALED } from "./factors.ts";
import { type Match, type Matcher, type Site, saying } from "./matcher.ts";
import { activation, gatedNames, mlp } from "./mlp.ts";
import { matchRouter } from "./router.ts";

const HALF = { code: "0.5", says: "a half" };

interface Routed {
  readonly inner: number;
  readonly size: Code;
}

function sharedExpert(parent: Module, name: string, site: Site, routed: Routed): Match & { present: Code | undefined } {
  const { keys } = site;
  let present: Code | undefined;
  const size = (inner: number): Code => {
    const own = keys.namedSize("sharedInner", inner);
    if (own) return own;
    if (keys.named("sharedExperts", (value) => value === inner / routed.inner).length > 0) {
      const count = keys.size("sharedExperts", inner / routed.inner, { rest: ".atLeast(0)" });
      present = code`${count}.gt(0)`;
      return code`${routed.size}.times(${count}.max(1))`;
    }
    return keys.size("sharedInner", inner, { derived: inner === routed.inner && routed.size });
  };
  const plain = mlp(parent.at(name), site, name, size) as Match;
  const [gate] = parent.modules((shape, each) => String(shape) === `1,${site.width}` && /gate/.test(each));
  if (!gate) return { ...plain, says: "a shared expert", present };
  parent.takeWeights(gate);
  const gated = block("sigmoid-gated", "sigmoidGated", { at: literal(gate), sublayer: plain.code });
  return { code: gated, says: "a gated shared expert", present };
}

export const matchExperts: Matcher = (module, site, layer) => {
  const { keys, width } = site;
  const attempt = module.copy();
  const found = takeSeparate(attempt, width) ?? takeStacked(attempt, width);
  if (!found || !matchRouter(attempt, site, found.count, "")) return undefined;
  takeSeparate(module, width) ?? takeStacked(module, width);

  const denseIn = (parent: Module): string | undefined =>
    parent.children().find((name) => gatedNames(parent.at(name), width));
  const inside = denseIn(module);
  const beside = inside ? undefined : denseIn(layer);
  // A shared expert beside the experts' module puts the whole block at the layer.
  const prefix = beside ? `${module.path}.` : "";
  const count = keys.size("experts", found.count);
  const routed = { inner: found.inner, size: keys.size("expertInner", found.inner) };
  const shared = inside
    ? sharedExpert(module, inside, site, routed)
    : beside
      ? sharedExpert(layer, beside, site, routed)
      : undefined;
  const averages = keys.where((value) => value === "average" || value === "mean").length > 0;
  const router = matchRouter(module, site, found.count, prefix) as Match;
  return {
    hasExperts: true,
    says: saying("experts", [found.says, router.says, shared?.says]),
    code: block("experts", "experts", {
      at: literal(beside ? "" : module.path),
      count,
      inner: routed.size,
      activation: activation(keys),
      ...found.entries(prefix),
      router: router.code,
      shared: shared?.code,
      hasShared: shared?.present,
      outputScale:
        shared &&
        doubt("the factor on the sum of shared and routed experts", "float", [averages && HALF, UNSCALED, HALF]),
    }),
  };
};
