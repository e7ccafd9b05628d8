import { createHash } from "node:crypto";
import published from "./geometries/olmoe.json";
import type { PublishedConfig } from "./gguf/layout.ts";

export const GEOMETRY = published;

export const WORKLOAD = { promptTokens: 512, decodeTokens: 64, context: 1024, seed: 1 } as const;

/** Names a model in the scratch folder, so that one made from other inputs is never reused. */
export function modelName(geometry: PublishedConfig, recipe: unknown): string {
  const digest = createHash("sha256").update(JSON.stringify([geometry, WORKLOAD.seed, recipe]));
  const layers = geometry.num_hidden_layers ?? geometry.text_config?.num_hidden_layers;
  return `${geometry.model_type}-${layers}-layers-${digest.digest("hex").slice(0, 8)}`;
}
