import type { VNode } from "preact";
import type { Turn } from "./api.ts";
import { Bar, Legend, type Segment } from "./bar.tsx";
import { count, percent, seconds } from "./format.ts";
import type { Snapshot } from "./use-server.ts";

const SHOWN_TURNS = 5;

function total(turns: readonly Turn[], key: keyof Turn): number {
  return turns.reduce((sum, turn) => sum + turn[key], 0);
}

function phasesOf(turns: readonly Turn[], hasExperts: boolean, textOf: (time: number) => string): Segment[] {
  const named = [
    { label: "Attention", colour: "part-1", value: total(turns, "attention_s") },
    { label: hasExperts ? "Experts" : "Feed-forward", colour: "ram", value: total(turns, "expert_matmul_s") },
    ...(hasExperts ? [{ label: "Disk wait", colour: "part-3", value: total(turns, "expert_wait_s") }] : []),
    { label: "Head", colour: "part-2", value: total(turns, "lm_head_s") },
  ];
  const rest = named.reduce((left, { value }) => left - value, total(turns, "wall_s"));
  const phases = [...named, { label: "Other", colour: "disk", value: Math.max(0, rest) }];
  return phases.map((phase) => ({ ...phase, text: textOf(phase.value) }));
}

export function Phases({ profile, hasExperts }: { profile: Snapshot["profile"]; hasExperts: boolean }): VNode {
  const turns = profile.turns.slice(-SHOWN_TURNS).reverse();
  const wall = total(turns, "wall_s");
  return (
    <section class="card phases" aria-label="Time by phase">
      <header>
        <h2>Time by phase</h2>
        <span class="muted">latest turn first</span>
      </header>
      {turns.length === 0 ? (
        <p class="empty">No turn has ended yet.</p>
      ) : (
        <>
          <ol class="turns">
            {turns.map((turn, at) => (
              <li key={profile.seq - at}>
                <span class="muted" title="Tokens of the prompt, and of the reply">
                  {count(turn.prompt_tokens)} → {count(turn.completion_tokens)}
                </span>
                <Bar segments={phasesOf([turn], hasExperts, seconds)} whole={turn.wall_s} />
                <span>{seconds(turn.wall_s)}</span>
              </li>
            ))}
          </ol>
          <Legend segments={phasesOf(turns, hasExperts, (time) => percent(wall > 0 ? time / wall : 0))} />
        </>
      )}
    </section>
  );
}
