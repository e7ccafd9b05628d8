export interface ProgressOutput {
  isTTY?: boolean;
  columns?: number;
  write(text: string): unknown;
}

const BAR_CELLS = 24;
const REDRAW_MS = 100;
const LOG_MS = 10_000;

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** A bar on a terminal; an occasional plain line in a log. */
export class Progress {
  private readonly started = Date.now();
  private shownAt = 0;
  private done: number;

  /** `resumed` bytes were there before, and do not count towards the speed. */
  constructor(
    private readonly label: string,
    private readonly total: number,
    private readonly resumed: number,
    private readonly output: ProgressOutput = process.stderr,
  ) {
    this.done = resumed;
    this.show();
  }

  advance(bytes: number): void {
    this.done += bytes;
    if (Date.now() - this.shownAt >= (this.output.isTTY ? REDRAW_MS : LOG_MS)) this.show();
  }

  finish(): void {
    this.show();
    if (this.output.isTTY) this.output.write("\n");
  }

  private show(): void {
    this.shownAt = Date.now();
    const share = this.total === 0 ? 1 : Math.min(1, this.done / this.total);
    const speed = (Math.max(0, this.done - this.resumed) * 1000) / Math.max(1, this.shownAt - this.started);
    const rate = speed > 0 ? `, ${formatBytes(speed)}/s` : "";
    const figures = `${Math.floor(share * 100)}% of ${formatBytes(this.total)}${rate}`;
    if (!this.output.isTTY) {
      this.output.write(`${this.label}: ${figures}\n`);
      return;
    }
    const bar = "#".repeat(Math.floor(share * BAR_CELLS)).padEnd(BAR_CELLS, "-");
    // A line that wraps cannot be redrawn, so the label comes last and is what gets cut.
    const line = `[${bar}] ${figures}  ${this.label}`.slice(0, (this.output.columns || 80) - 1);
    this.output.write(`\r${line}\x1b[K`);
  }
}
