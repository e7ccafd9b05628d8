import type { VNode } from "preact";
import type { DashboardState } from "../gateway/dashboard/views.ts";
import { bytes, figure, NONE, percent } from "./format.ts";

function Tile({ label, value, unit }: { label: string; value: string; unit?: string }): VNode {
  return (
    <dl class="tile">
      <dt>{label}</dt>
      <dd>
        {value} {value !== NONE && <small>{unit}</small>}
      </dd>
    </dl>
  );
}

function Sparkline({ values }: { values: readonly number[] }): VNode {
  const top = Math.max(1, ...values);
  const line = values.map((value, at) => `${at},${(31 - (30 * value) / top).toFixed(1)}`).join(" ");
  const end = values.length - 1;
  return (
    <svg class="sparkline" viewBox={`0 0 ${end} 32`} preserveAspectRatio="none" role="img">
      <title>Tokens a second over the last minute</title>
      <polygon points={`0,32 ${line} ${end},32`} />
      <polyline points={line} />
    </svg>
  );
}

export function Speed({ state: { speed, last, atlas } }: { state: DashboardState }): VNode {
  const hitRate = last?.hitRate ?? null;
  return (
    <section class="card speed" aria-label="Speed">
      <Tile
        label={speed.now === null ? "Decode" : "Decoding now"}
        value={figure(speed.now ?? last?.decodeTps)}
        unit="tok/s"
      />
      <Sparkline values={speed.seconds} />
      <Tile label="Prefill" value={figure(last?.prefillTps)} unit="tok/s" />
      {atlas && <Tile label="Cache hits" value={hitRate === null ? NONE : percent(hitRate)} />}
      <Tile label="Peak memory" value={last ? bytes(last.peakBytes) : NONE} />
    </section>
  );
}
