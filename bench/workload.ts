import { createHash } from "node:crypto";
import published from "./geometries/olmoe.json";

export type Geometry = typeof published;

export const GEOMETRY: Geometry = published;
/** From the package's root. */
export const GEOMETRY_FILE = "bench/geometries/olmoe.json";

export const WORKLOAD = { promptTokens: 512, decodeTokens: 64, context: 1024, seed: 1 } as const;

/** Names a model in the scratch folder, so that one made from other inputs is never reused. */
export function modelName(geometry: Geometry, recipe: unknown): string {
  const digest = createHash("sha256").update(JSON.stringify([geometry, WORKLOAD.seed, recipe]));
  return `${geometry.model_type}-${geometry.num_hidden_layers}-layers-${digest.digest("hex").slice(0, 8)}`;
}
