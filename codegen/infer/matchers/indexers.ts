// Blocks that choose which tokens an attention reads.
import { block, type Code, guess, literal } from "../code.ts";
import { isSize, isWhole, type Keys } from "../keys.ts";
import { ruleFor } from "../layer-rules.ts";
import type { Module } from "../tensors.ts";
import type { TermName } from "../terms.ts";
import type { Site } from "./matcher.ts";
import { positions } from "./positions.ts";

/** A number that no shape shows. */
function setting(keys: Keys, name: TermName, usual: number, rest = ""): Code {
  const [key] = keys.named(name, rest ? isWhole : isSize);
  return key ? keys.size(name, keys.number(key), { rest }) : guess(name, `${usual}, as no key has it`, String(usual));
}

export function matchBlockIndexer(module: Module, { keys, norm }: Site, rope: Code): Code | undefined {
  const parts = ["index_q_proj", "index_k_proj", "index_q_norm", "index_k_norm"];
  if (!module.has(...parts)) return undefined;
  const [width, headDim] = [module.rows("index_q_proj"), module.rows("index_k_proj")];
  module.takeWeights(...parts);
  return block("block-indexer", "blockIndexer", {
    heads: keys.size("indexHeads", width / headDim),
    headDim: keys.size("indexDim", headDim),
    tokens: setting(keys, "blockTokens", 128),
    keep: setting(keys, "indexKeep", 16),
    local: setting(keys, "localBlocks", 1, ".atLeast(0)"),
    norm,
    positions: rope,
  });
}

/** Layers that reuse a selection have no tensors to show it, so they get the block from the config alone. */
export function matchTokenIndexer(attention: Module, { keys, layers, layersWith }: Site, dims: Code): Code | undefined {
  const module = attention.at("indexer");
  const parts = ["wq_b", "wk", "weights_proj", "k_norm"];
  const owners = layersWith(`${module.path}.wk.weight`);
  if (owners.length === 0) return undefined;
  const among = [...Array(layers).keys()];
  const wanted = among.filter((layer) => !owners.includes(layer));
  const size = (name: TermName, rows: number): Code => (rows ? keys.size(name, rows) : setting(keys, name, 1));
  const sizes = {
    heads: size("indexHeads", module.rows("weights_proj")),
    headDim: size("indexDim", module.rows("wk")),
  };
  module.takeWeights(...parts);
  module.take("k_norm.bias");
  return block("token-indexer", "tokenIndexer", {
    at: literal("indexer"),
    ...sizes,
    keep: setting(keys, "indexKeep", 2048),
    keyNorm: block("rms-norm", "layerNorm", { eps: "1e-6" }),
    positions: positions(keys, { about: "the indexer's rope", dims }),
    reuses:
      wanted.length > 0 ? ruleFor(keys, "reusing a selection", { wanted, among, topic: /index/ }).code : undefined,
  });
}
