import { block, call, doubt, fromBlocks, literal } from "../code.ts";
import { field, isSize, isWhole } from "../keys.ts";
import { matchTokenIndexer } from "./indexers.ts";
import { type Matcher, saying } from "./matcher.ts";
import { hasMagnitudeKeys, hasRopeKeys, positions, ropeField } from "./positions.ts";

export const matchLatentAttention: Matcher = (module, site) => {
  const { keys } = site;
  const parts = ["kv_a_proj_with_mqa", "kv_a_layernorm", "kv_b_proj", "o_proj"];
  if (!module.has(...parts)) return undefined;
  const [rank, queryRank, values] = [module.columns("kv_b_proj"), module.rows("q_a_proj"), module.columns("o_proj")];
  const slice = module.rows("kv_a_proj_with_mqa") - rank;
  const keyWidth = module.rows("kv_b_proj") - values;
  // Only the shared slice makes a query wider than a key.
  const [named] = keys.named("heads", isSize);
  const heads = (module.rows(queryRank ? "q_b_proj" : "q_proj") - keyWidth) / slice || keys.number(named);
  if (![heads, keyWidth / heads, values / heads].every(isSize)) return undefined;
  module.takeWeights(...parts, "q_a_proj", "q_a_layernorm", "q_b_proj", "q_proj");
  const hasBias = module.take("q_a_proj.bias", "kv_a_proj_with_mqa.bias", "o_proj.bias");
  const gated = module.takeWeights("g_proj");

  const [rankKey] = keys.named("queryRank", (value) => value === null || isWhole(value));
  const optional = ".atLeast(0).default(0)";
  const dims = keys.size("slice", slice, { rest: ".atLeast(0)" });
  const indexer = matchTokenIndexer(module, site, dims);
  const common = {
    at: literal(module.path),
    heads: keys.size("heads", heads),
    queryRank: queryRank
      ? keys.size("queryRank", queryRank, { rest: optional })
      : rankKey
        ? field("queryRank", "int", [rankKey], optional)
        : "0",
    rank: keys.size("rank", rank),
    keyDim: keys.size("keyDim", keyWidth / heads),
    slice: dims,
    valueDim: keys.size("valueDim", values / heads),
    bias: keys.flag("attentionBias", hasBias),
    gated: gated ? "true" : undefined,
    norm: block("rms-norm", "rmsNorm", {
      eps: doubt("the epsilon of the low ranks' norms", "float", [
        { code: "1e-6", says: "1e-6" },
        { code: site.eps, says: "that of the other norms" },
      ]),
    }),
    indexer,
  };
  const scoreGain = hasMagnitudeKeys(keys)
    ? doubt("whether mscale_all_dim scales the scores", "float", [
        { code: call(fromBlocks("rope", "yarnScoreGain"), ropeField(keys)), says: "yes" },
        { code: "1", says: "no", implied: true },
      ])
    : undefined;
  const rotary = { ...common, scoreGain, positions: positions(keys, { dims, end: "end", adjacent: true }) };
  const forms = [
    { code: block("latent-attention", "latentAttention", rotary), says: "yes" },
    { code: block("latent-attention", "latentAttention", common), says: "no" },
  ];
  return {
    says: saying("latentAttention", [queryRank && "low-rank queries", hasBias && "biases", indexer && "tokenIndexer"]),
    code: doubt("whether latent attention has rope", "block", hasRopeKeys(keys) ? forms : forms.toReversed()),
  };
};
