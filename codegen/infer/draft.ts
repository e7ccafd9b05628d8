// From a config and tensor shapes to a model's blocks, with every doubt still open.
import { LIMITS } from "../../launcher/limits.ts";
import { block, type Candidate, type Code, code, doubt, guess, language, literal, local, options } from "./code.ts";
import { field, isFlag, isPositive, isSize, isWhole, Keys } from "./keys.ts";
import { cap, embeddingScale, logitScale } from "./matchers/factors.ts";
import { FEED_FORWARDS, MIXERS } from "./matchers/index.ts";
import type { Site } from "./matchers/matcher.ts";
import { matchResidual, normKind, streamNorms } from "./matchers/residual.ts";
import { type Outline, outlineOf } from "./outline.ts";
import { joinKinds, kindsOfLayers } from "./sublayers.ts";
import type { Module, Shape, Shapes } from "./tensors.ts";
import { type Unplaced, unplacedTensors } from "./unplaced.ts";

export interface Draft {
  readonly keys: Keys;
  readonly layers: number;
  /** Empty if anything is unplaced. */
  readonly model: Code;
  readonly unused: readonly string[];
  readonly matched: readonly string[];
  readonly unplaced: readonly Unplaced[];
}

function epsilon(keys: Keys): Code {
  const [key] = keys.named("eps", isPositive);
  if (key) return keys.float("eps", key);
  const small = keys.nameless("eps", (value) => isPositive(value) && value <= 1e-3);
  const among = (candidates: Candidate[]): Code => doubt("the norms' epsilon", "float", candidates);
  if (small.length > 0) return among(small.map((each) => ({ code: keys.float("eps", each), says: each })));
  const usual = among(["1e-6", "1e-5"].map((value) => ({ code: value, says: value })));
  return field("eps", "float", ["rms_norm_eps"], code`.default(${usual})`);
}

/** A draft head's layers may be numbered on from the model's. */
function depthOf(keys: Keys, stored: number): { count: number; draftLayers: Code | undefined } {
  const [drafts] = [...keys.values].flatMap(([key, value]) =>
    /^\w*(nextn|mtp)\w*$/.test(key) && isWhole(value) ? key : [],
  );
  const [key] = keys.named("layers", (value) => isSize(value) && stored - value === keys.get(drafts));
  return {
    count: key ? keys.number(key) : stored,
    draftLayers:
      drafts && (key || /nextn/.test(drafts))
        ? field("draftLayers", "int", [drafts], ".atLeast(0).default(0)")
        : undefined,
  };
}

function takeNorm(module: Module, name: string): void {
  module.take(`${name}.weight`, `${name}.bias`);
}

function leftOver({ top, root, layersName }: Outline, layers: readonly Module[]): [string, Shape][] {
  const within = (module: Module, prefix: string): [string, Shape][] =>
    module.names().map((name) => [prefix + name, module.shape(name) as Shape]);
  const stack = root ? `${root}.${layersName}` : layersName;
  return [...within(top, ""), ...layers.flatMap((layer, index) => within(layer, `${stack}.${index}.`))];
}

function unimplementedSettings(keys: Keys): string[] {
  const text = (key: string | undefined): string => String(keys.get(key));
  const activation = keys.named("activation", (value) => typeof value === "string")[0];
  const alibi = keys.where((value) => value === true).find((key) => /alibi/.test(key));
  return [
    ...(/^(relu|xielu)/.test(text(activation))
      ? [`the activation ${literal(text(activation))}, in ${activation}`]
      : []),
    ...(alibi ? [`linear biases for positions, in ${alibi}`] : []),
  ];
}

export function draftOf(config: Record<string, unknown>, shapes: Shapes): Draft {
  const keys = new Keys(config);
  // The first pass claims the keys that shapes explain, so that the second offers none of them as a candidate.
  draftWith(keys, shapes);
  return draftWith(keys, shapes);
}

function draftWith(keys: Keys, shapes: Shapes): Draft {
  const outline = outlineOf(shapes);
  if (!outline) {
    const tensors = unplacedTensors(shapes).flatMap((each) => each.tensors);
    const mechanism = "a model that is not an embedding beside a numbered stack of layers";
    return { keys, layers: 0, model: "", unused: [], matched: [], unplaced: [{ mechanism, tensors }] };
  }
  const { top, root, embedding, layersName, unused } = outline;
  const body = root ? top.at(root) : top;
  const [ids, width] = [body.rows(embedding), body.columns(embedding)];
  body.takeWeights(embedding);
  const { count, draftLayers } = depthOf(keys, outline.layers.length);
  const layers = outline.layers.slice(0, count);
  const sizes = {
    vocabulary: keys.size("vocabulary", ids),
    hidden: keys.size("hidden", width),
    layers: keys.size("layers", count, { rest: code`.atMost(${language("LIMITS")}.layers)` }),
  };

  const [head] = top.modules((shape, name) => String(shape) === `${ids},${width}` && /head|out/.test(name));
  const headBias = head !== undefined && top.takeWeights(head) && top.take(`${head}.bias`);
  const [tiedKey] = keys.named("tied", (value) => (head ? isFlag(value) : value === true));
  const finals = streamNorms(body, width);
  const final = finals.find((name) => finals.length === 1 || !/emb/.test(name));
  const embeddingNorm = final && finals.find((name) => name !== final && /emb/.test(name));
  const norms = streamNorms(layers[0] as Module, width);
  const eps = epsilon(keys);
  // Only a prior, for a checkpoint without a case: the designs that have these store their gains as offsets from 1.
  const likelyOffset = [...shapes.keys()].some((name) => /in_proj_qkv|pre_feedforward_layernorm/.test(name));
  const likely = likelyOffset ? "offset" : norms.length === 1 ? "centred" : undefined;
  const norm = local("norm", normKind(eps, body.shape(`${final}.bias`) !== undefined, likely));
  const untouched = layers.map((layer) => layer.copy());
  const layersWith = (tensor: string): number[] => untouched.flatMap((layer, at) => (layer.shape(tensor) ? at : []));
  const site: Site = { keys, layers: count, layersWith, width, hidden: sizes.hidden, eps, norm };
  const residual = final ? matchResidual(norms, final, site, sizes.layers) : undefined;
  for (const name of [final, embeddingNorm]) if (name) takeNorm(body, name);
  for (const layer of residual ? layers : []) for (const name of norms) takeNorm(layer, name);

  const slots = {
    mixer: kindsOfLayers(layers, MIXERS, site),
    "feed-forward": kindsOfLayers(layers, FEED_FORWARDS, site),
  };
  const unplaced = unplacedTensors(leftOver(outline, layers));
  const lacking = Object.entries(slots).flatMap(([slot, kinds]) =>
    kinds.flatMap((kind) => kind.layers).length < count ? `layers without a ${slot}` : [],
  );
  if (!residual) lacking.push("a residual stream without learned norms");
  if (count > LIMITS.layers) lacking.push(`more than ${LIMITS.layers} layers`);
  for (const mechanism of [...(unplaced.length > 0 ? [] : lacking), ...unimplementedSettings(keys)])
    unplaced.push({ mechanism, tensors: [] });

  const [mixer, feedForward] = Object.entries(slots).map(([slot, kinds]) =>
    kinds.length > 0 ? joinKinds(slot, kinds, site) : { code: "", says: [] },
  );
  const matched = [
    `decoder, at ${root || "the top"}: ${count} layers, ${head ? `a head at ${head}` : "the embedding as its head"}`,
    ...(residual ? [`residual: ${residual.says}`] : []),
    ...[mixer, feedForward].flatMap((slot) => slot?.says ?? []),
  ];
  const renamed = Object.entries({
    root: [root, "model"],
    embedding: [embedding, "embed_tokens"],
    layers: [layersName, "layers"],
    head: [head ?? "lm_head", "lm_head"],
  }).flatMap(([key, [found, usual]]) => (found === usual ? [] : [[key, literal(found)]]));
  const tied = tiedKey
    ? field("tied", "flag", [tiedKey])
    : head
      ? undefined
      : guess("the head", "the embedding, as the checkpoint has no other", "true", { tie_word_embeddings: true });
  const model = block("decoder", "decoder", {
    ...sizes,
    draftLayers,
    tied,
    headBias: headBias ? keys.flag("headBias", true) : undefined,
    names: renamed.length > 0 ? options(Object.fromEntries(renamed)) : undefined,
    embeddingScale: embeddingScale(keys, sizes.hidden),
    embeddingNorm: embeddingNorm && options({ at: literal(embeddingNorm), norm }),
    logitScale: logitScale(keys),
    logitCap: cap(keys, "the soft cap on logits", "logitCap"),
    residual: residual?.code,
    mixer: mixer?.code,
    feedForward: feedForward?.code,
  });
  return { keys, layers: count, model: unplaced.length > 0 ? "" : model, unused, matched, unplaced };
}
