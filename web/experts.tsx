import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type AtlasStatus, type AtlasView, GENERAL, UNCERTAIN } from "../gateway/dashboard/views.ts";
import type { Api, ExpertMap } from "./api.ts";
import { Swatch } from "./bar.tsx";
import { count, messageOf } from "./format.ts";
import { HeatMap } from "./heat-map.tsx";
import { topicColour } from "./map-colours.ts";
import type { Snapshot } from "./use-server.ts";

function HeatLegend({ hasVram }: { hasVram: boolean }): VNode {
  const tiers = { ...(hasVram && { vram: "In VRAM" }), ram: "In RAM", disk: "On disk" };
  return (
    <ul class="legend">
      {Object.entries(tiers).map(([tier, label]) => (
        <li key={tier}>
          <i class="swatch ramp" style={{ background: `linear-gradient(90deg, var(--cell), var(--${tier}))` }} />
          {label}
        </li>
      ))}
      <li>
        <Swatch colour="flash" />
        Routed to now
      </li>
      <li>Stronger is more used</li>
    </ul>
  );
}

interface FilterProps {
  readonly atlas: AtlasView;
  readonly only: number | undefined;
  onChange(only: number | undefined): void;
}

function TopicFilter({ atlas, only, onChange }: FilterProps): VNode {
  const entries = useMemo(() => {
    const names = [
      ...atlas.topics.entries(),
      [GENERAL, "General"] as const,
      [UNCERTAIN, "Too little evidence"] as const,
    ];
    return names.map(([topic, name]) => ({ topic, name, experts: atlas.topic.filter((own) => own === topic).length }));
  }, [atlas]);
  return (
    <fieldset class="topics" aria-label="Show one topic">
      {entries.map(({ topic, name, experts }) => (
        <button
          key={topic}
          type="button"
          aria-pressed={only === topic}
          onClick={() => onChange(only === topic ? undefined : topic)}
        >
          <Swatch colour={topicColour(topic)} />
          {name} <b>{count(experts)}</b>
        </button>
      ))}
    </fieldset>
  );
}

function Measuring({ api, status, onStart }: { api: Api; status: AtlasStatus; onStart(): void }): VNode {
  const [failure, setFailure] = useState<string | null>(null);
  const isIdle = status.state === "idle";
  const problem = failure ?? status.problem;
  function toggle(): void {
    if (isIdle) onStart();
    api.json("dashboard/atlas", isIdle ? "POST" : "DELETE").then(
      () => setFailure(null),
      (error) => setFailure(messageOf(error)),
    );
  }
  return (
    <div class="measuring">
      {problem && (
        <span class="problem" role="alert">
          {problem}
        </span>
      )}
      {!isIdle && (
        <label class="muted">
          {status.state === "waiting" ? "Waiting for other requests" : `Prompt ${status.done} of ${status.total}`}
          <progress value={status.done} max={status.total} />
        </label>
      )}
      <button
        type="button"
        title={`Runs ${status.total} short prompts, while no other request needs the model`}
        onClick={toggle}
      >
        {!isIdle ? "Cancel" : status.measuredAt ? "Measure again" : "Measure topics"}
      </button>
    </div>
  );
}

export function Experts({ api, snapshot, map }: { api: Api; snapshot: Snapshot; map: ExpertMap }): VNode {
  const { atlas, state, health } = snapshot;
  const [wantsTopics, setWantsTopics] = useState(false);
  const [only, setOnly] = useState<number | undefined>(undefined);
  const [flashes, setFlashes] = useState(() => !matchMedia("(prefers-reduced-motion: reduce)").matches);
  const shown = (wantsTopics && atlas) || undefined;
  const picture = useMemo(() => ({ map, atlas: shown, only }), [map, shown, only]);
  const isBusy = Boolean(health.scheduler?.active) || state.atlas?.state === "measuring";
  return (
    <section class="card experts" aria-label="Experts">
      <header>
        <h2>
          Experts{" "}
          <span class="muted">
            {map.rows} × {count(map.cols)}
          </span>
        </h2>
        {state.atlas && <Measuring api={api} status={state.atlas} onStart={() => setWantsTopics(true)} />}
        <label class="check">
          <input type="checkbox" checked={flashes} onChange={() => setFlashes(!flashes)} />
          Live
        </label>
        <fieldset class="tabs" aria-label="Colour by">
          <button type="button" aria-pressed={!shown} onClick={() => setWantsTopics(false)}>
            Heat
          </button>
          <button type="button" aria-pressed={Boolean(shown)} disabled={!atlas} onClick={() => setWantsTopics(true)}>
            Topics
          </button>
        </fieldset>
      </header>
      <HeatMap api={api} picture={picture} atlas={atlas} layerNumbers={state.expertLayers} isLive={flashes && isBusy} />
      {shown ? (
        <TopicFilter atlas={shown} only={only} onChange={setOnly} />
      ) : (
        <HeatLegend hasVram={Boolean(health.tiers?.vram)} />
      )}
    </section>
  );
}
