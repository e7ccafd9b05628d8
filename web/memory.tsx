import type { VNode } from "preact";
import { Bar, Legend, type Segment } from "./bar.tsx";
import { bytes, count } from "./format.ts";
import type { Snapshot } from "./use-server.ts";

function Part({ title, note, segments }: { title: string; note: string; segments: readonly Segment[] }): VNode {
  return (
    <div class="part">
      <h3>
        {title} <span class="muted">{note}</span>
      </h3>
      <Bar segments={segments} whole={segments.reduce((sum, { value }) => sum + value, 0)} />
      <Legend segments={segments} />
    </div>
  );
}

export function Memory({ snapshot: { state, health, map } }: { snapshot: Snapshot }): VNode {
  const { budget, total, weights, cache, state: context, experts } = state.memory;
  const { tiers, hwinfo } = health;
  const planned = [
    { label: "Weights", colour: "part-1", value: weights },
    { label: "Expert cache", colour: "ram", value: cache },
    { label: "Context", colour: "part-2", value: context },
    { label: "Other", colour: "disk", value: total - weights - cache - context },
  ];
  const placed = tiers && [
    ...(tiers.vram ? [{ label: "VRAM", colour: "vram", value: tiers.vram }] : []),
    { label: "RAM", colour: "ram", value: tiers.ram },
    { label: "Disk", colour: "disk", value: tiers.disk },
  ];
  return (
    <section class="card memory" aria-label="Memory">
      <header>
        <h2>Memory</h2>
        {hwinfo && (
          <span class="muted" title={hwinfo.cpu}>
            {bytes(hwinfo.ram_total_gb * 1e9)} in the machine
          </span>
        )}
      </header>
      <Part
        title="Plan"
        note={`${bytes(total)} of a budget of ${bytes(budget)}`}
        segments={planned.filter(({ value }) => value > 0).map((part) => ({ ...part, text: bytes(part.value) }))}
      />
      {map && placed ? (
        <Part
          title="Experts"
          note={bytes(experts)}
          segments={placed.map((tier) => ({ ...tier, text: count(tier.value) }))}
        />
      ) : (
        <p class="muted">
          This model is dense: every token uses all of its layers' weights, so it has no map of experts.
        </p>
      )}
    </section>
  );
}
