// A stacked bar, and the legend that goes with it.
import type { VNode } from "preact";

export interface Segment {
  readonly label: string;
  readonly value: number;
  readonly text: string;
  /** A CSS variable's name. */
  readonly colour: string;
}

export function Swatch({ colour }: { colour: string }): VNode {
  return <i class="swatch" style={{ background: `var(--${colour})` }} />;
}

export function Bar({ segments, whole }: { segments: readonly Segment[]; whole: number }): VNode {
  const shown = segments.filter(({ value }) => value > 0);
  return (
    <div class="bar" role="img" aria-label={shown.map(({ label, text }) => `${label} ${text}`).join(", ")}>
      {shown.map(({ label, value, text, colour }) => (
        <i
          key={label}
          title={`${label}: ${text}`}
          style={{ width: `${(100 * value) / whole}%`, background: `var(--${colour})` }}
        />
      ))}
    </div>
  );
}

export function Legend({ segments }: { segments: readonly Segment[] }): VNode {
  return (
    <ul class="legend">
      {segments.map(({ label, text, colour }) => (
        <li key={label}>
          <Swatch colour={colour} />
          {label} <b>{text}</b>
        </li>
      ))}
    </ul>
  );
}
