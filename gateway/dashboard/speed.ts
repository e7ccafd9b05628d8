// How fast tokens come, over all replies.
import type { Speed } from "./views.ts";

const HISTORY_SECONDS = 60;
/** Counted in tokens, since a streamed model may take many seconds over one. */
const RECENT_TOKENS = 32;

/** Times are in milliseconds. */
export class SpeedMeter {
  private readonly bySecond = new Map<number, number>();
  private recent: number[] = [];

  token(time: number): void {
    const second = Math.floor(time / 1000);
    const count = this.bySecond.get(second) ?? 0;
    if (count === 0)
      for (const old of this.bySecond.keys()) if (old < second - HISTORY_SECONDS) this.bySecond.delete(old);
    this.bySecond.set(second, count + 1);
    if (this.recent.push(time) > RECENT_TOKENS) this.recent.shift();
  }

  /** The gap to the next token is not decoding time. */
  pause(): void {
    this.recent = [];
  }

  read(time: number): Speed {
    const span = (this.recent.at(-1) ?? 0) - (this.recent[0] ?? 0);
    const first = Math.floor(time / 1000) - HISTORY_SECONDS;
    return {
      now: span > 0 ? ((this.recent.length - 1) * 1000) / span : null,
      seconds: Array.from({ length: HISTORY_SECONDS }, (_, at) => this.bySecond.get(first + at) ?? 0),
    };
  }
}
