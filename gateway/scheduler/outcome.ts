import type { Reply } from "../../launcher/engine/client.ts";
import type { Phases } from "../../launcher/engine/telemetry.ts";
import type { Outcome } from "../service.ts";

function added(a: Phases, b: Phases): Phases {
  const sum = { ...a };
  for (const key of Object.keys(sum) as (keyof Phases)[]) sum[key] = Number(a[key]) + Number(b[key]);
  return sum;
}

/** A job that paused for snapshots took several turns of the engine, and all but the last only read its prompt. */
export function outcomeOf(pauses: readonly Reply[], last: Reply, promptTokens: number): Outcome {
  const { reused } = pauses[0] ?? last;
  const outcome = { reason: last.limited ? "length" : "stop", reused, echo: last.echo, stats: last.stats } as const;
  if (pauses.length === 0) return outcome;
  const prefill = pauses.reduce((sum, { stats }) => added(sum, stats.phases.prefill), last.stats.phases.prefill);
  const prefill_tps = prefill.wall_s > 0 ? (promptTokens - reused) / prefill.wall_s : 0;
  return { ...outcome, stats: { ...last.stats, prefill_tps, phases: { ...last.stats.phases, prefill } } };
}
