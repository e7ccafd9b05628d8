// A common feed-forward, with its usual keys and names: some dense layers, then a biased router and a shared expert.
import type { z } from "zod";
import {
  type BlockOf,
  count,
  type FlagField,
  type FloatField,
  flag,
  float,
  type IntField,
  int,
  type LayerKindsField,
  layer,
  layerKinds,
  type Pinned,
  pinned,
} from "../index.ts";
import { biasedRouter } from "./biased-router.ts";
import { byLayer } from "./by-layer.ts";
import { experts } from "./experts.ts";
import { type activationOption, gatedMlp } from "./gated-mlp.ts";
import type { sublayerRole } from "./roles.ts";

export type DenseThenExpertsConfig = Record<
  "denseLayers" | "denseInner" | "experts" | "topK" | "inner" | "shared",
  IntField
> & {
  kinds: LayerKindsField<"dense" | "sparse">;
  groups: Record<"count" | "kept", IntField>;
  renormalise: FlagField;
  scale: FloatField;
  pins: Record<string, Pinned>;
};

export function denseThenExpertsConfig(): DenseThenExpertsConfig {
  return {
    kinds: layerKinds(["dense", "sparse"], "mlp_layer_types"),
    denseLayers: int("first_k_dense_replace").atLeast(0).default(3),
    denseInner: int("intermediate_size"),
    experts: count("n_routed_experts", "num_local_experts"),
    topK: count("num_experts_per_tok"),
    inner: int("moe_intermediate_size"),
    shared: count("n_shared_experts").atLeast(0).default(1),
    groups: { count: count("n_group").default(1), kept: count("topk_group").default(1) },
    renormalise: flag("norm_topk_prob").default(true),
    scale: float("routed_scaling_factor").default(2.5),
    pins: {
      scoring: pinned("sigmoid", "scoring_func"),
      method: pinned("noaux_tc", "topk_method"),
      frequency: pinned(1, "moe_layer_freq"),
      bias: pinned(false, "mlp_bias"),
    },
  };
}

export function denseThenExperts(
  c: DenseThenExpertsConfig,
  activation: z.input<typeof activationOption> = {},
): BlockOf<typeof sublayerRole> {
  const { topK, renormalise, scale, groups } = c;
  return byLayer({
    when: c.kinds.is("dense", layer.lt(c.denseLayers)),
    use: gatedMlp({ at: "mlp", inner: c.denseInner, activation }),
    otherwise: experts({
      at: "mlp",
      count: c.experts,
      inner: c.inner,
      activation,
      router: biasedRouter({ at: "gate", bias: "gate.e_score_correction_bias", topK, renormalise, scale, groups }),
      shared: gatedMlp({ at: "shared_experts", inner: c.inner.times(c.shared.max(1)), activation }),
      hasShared: c.shared.gt(0),
    }),
  });
}
