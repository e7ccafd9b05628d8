// Draws the map. An expert is one pixel of a small image that is scaled up, so a frame takes the same few calls
// however many experts there are.
import { type Picture, pixelsOf, themeColours } from "./map-colours.ts";

const FADE_MS = 160;
/** What a new step leaves of the glow before it. Fast steps would otherwise light the whole map. */
const AFTERGLOW = 0.4;
const GLOW_ALPHA = 200;
/** Cells smaller than this, in CSS pixels, get no gaps. */
const LEAST_GAPPED = 6;

function contextOf(canvas: HTMLCanvasElement): CanvasRenderingContext2D {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser has no 2D canvas.");
  return context;
}

export class MapPainter {
  private readonly context: CanvasRenderingContext2D;
  private readonly colours = contextOf(document.createElement("canvas"));
  private readonly flashes = contextOf(document.createElement("canvas"));
  private glow = new ImageData(1, 1);
  private gaps = new Path2D();
  /** By cell, from 0 to 1. */
  private readonly lit = new Map<number, number>();
  private pending: { readonly due: number; readonly cells: readonly number[] }[] = [];
  private frame = 0;
  private drawnAt = 0;

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.context = contextOf(canvas);
  }

  /** Also after a change of size or theme. */
  show(picture: Picture): void {
    const { rows, cols } = picture.map;
    const { canvas } = this;
    const colourOf = themeColours();
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    for (const small of [this.colours, this.flashes]) Object.assign(small.canvas, { width: cols, height: rows });
    this.colours.putImageData(pixelsOf(picture), 0, 0);
    this.glow = new ImageData(cols, rows);
    const flash = colourOf("flash");
    for (let cell = 0; cell < rows * cols; cell++) this.glow.data.set(flash, cell * 4);

    this.gaps = new Path2D();
    const gap = Math.max(1, Math.round(devicePixelRatio));
    if (canvas.clientWidth / cols >= LEAST_GAPPED)
      for (let col = 1; col < cols; col++)
        this.gaps.rect(Math.round((col * canvas.width) / cols) - gap, 0, gap, canvas.height);
    if (canvas.clientHeight / rows >= LEAST_GAPPED)
      for (let row = 1; row < rows; row++)
        this.gaps.rect(0, Math.round((row * canvas.height) / rows) - gap, canvas.width, gap);
    this.context.fillStyle = `rgb(${colourOf("card").join()})`;
    this.context.imageSmoothingEnabled = false;
    this.draw();
  }

  /** Plays the steps over the time in which they came. */
  flash(steps: readonly (readonly number[])[], milliseconds: number): void {
    if (steps.length === 0) return;
    const now = performance.now();
    this.pending = steps.map((cells, at) => ({ due: now + (at * milliseconds) / steps.length, cells }));
    this.frame ||= requestAnimationFrame(() => this.animate());
  }

  stop(): void {
    cancelAnimationFrame(this.frame);
  }

  private animate(): void {
    const now = performance.now();
    const step = this.pending.findLast(({ due }) => due <= now);
    this.pending = this.pending.filter(({ due }) => due > now);
    const kept = Math.exp((this.drawnAt - now) / FADE_MS) * (step ? AFTERGLOW : 1);
    this.drawnAt = now;
    for (const [cell, level] of this.lit) this.lit.set(cell, level * kept);
    for (const cell of step?.cells ?? []) this.lit.set(cell, 1);
    for (const [cell, level] of this.lit) {
      const isOut = level < 0.03;
      this.glow.data[cell * 4 + 3] = isOut ? 0 : level * GLOW_ALPHA;
      if (isOut) this.lit.delete(cell);
    }
    this.flashes.putImageData(this.glow, 0, 0);
    this.draw();
    this.frame = this.lit.size + this.pending.length > 0 ? requestAnimationFrame(() => this.animate()) : 0;
  }

  private draw(): void {
    const { width, height } = this.canvas;
    for (const small of [this.colours, this.flashes]) this.context.drawImage(small.canvas, 0, 0, width, height);
    this.context.fill(this.gaps);
  }
}
