// The fastest that this machine could run a model: its multiply-add peak for prefill, and its bandwidth for decode.
import { engineFlags } from "../launcher/engine/client.ts";
import { askEngine } from "../launcher/engine/process.ts";
import { Refusal } from "../launcher/errors.ts";
import type { Checkpoint } from "../launcher/model/checkpoint.ts";
import { stateBytes } from "../launcher/model/declarations.ts";
import type { Plan } from "../launcher/model/plan.ts";
import type { PhaseName, TokenCosts } from "./scenarios.ts";

const FIELDS = { prefill: "macs_per_s", decode: "bytes_per_s" };

/** Multiply-adds or bytes a second. */
export async function measureLimit(engine: string, phase: PhaseName, threads: number): Promise<number> {
  const limit = Number((await askEngine(engine, ["bandwidth", ...engineFlags({ threads })]))[FIELDS[phase]]);
  if (!(limit > 0)) throw new Refusal(`${engine} bandwidth printed no ${FIELDS[phase]}. Build it again.`);
  return limit;
}

/** Prefill counts the layers' weights, without embedding, head or attention. Decode adds the KV cache at `depth`. */
export function tokenCosts({ inventory, sizes }: Checkpoint, plan: Plan, depth: number): TokenCosts {
  const ends = inventory.weights.filter(({ kind, rows }) => kind === "matrix" && rows === sizes.vocabulary);
  const caches = inventory.states.filter(({ extent }) => extent !== "sequence");
  return {
    prefill: ends.reduce((macs, { rows, columns }) => macs - rows * columns, plan.params_active),
    decode: caches.reduce((bytes, state) => bytes + stateBytes(state, depth, false), plan.token_bytes),
  };
}
