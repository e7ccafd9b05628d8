import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type AtlasView, GENERAL, UNCERTAIN } from "../gateway/dashboard/views.ts";
import type { Api, ExpertMap } from "./api.ts";
import { count } from "./format.ts";
import type { Picture } from "./map-colours.ts";
import { MapPainter } from "./map-painter.ts";
import { repeat } from "./use-server.ts";

const STEPS_MS = 120;
const LEAST_HEIGHT = 150;
const LEAST_ROW_PIXELS = 2;
const LEAST_COLUMN_PIXELS = 1;
const TIER_NAMES = ["on disk", "in RAM", "in VRAM"];

/** Rows and columns. */
const MOVES: Readonly<Record<string, readonly [number, number]>> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, value));
}

function usesOf(heat: number): string {
  if (heat < 2) return heat === 0 ? "never used" : "used once";
  return `used ${count(2 ** (heat - 1))} to ${count(2 ** heat - 1)} times`;
}

function topicOf(atlas: AtlasView, cell: number): string {
  const topic = atlas.topic[cell] ?? UNCERTAIN;
  const evidence = `${count(atlas.routed[cell] ?? 0)} of ${count(atlas.tokens)} tokens`;
  if (topic < 0) return `${topic === GENERAL ? "general" : "too little evidence"} (${evidence})`;
  return `${atlas.topics[topic]}, ${atlas.lift[cell]}× the other topics (${evidence})`;
}

function detailsOf(
  { cells, cols }: ExpertMap,
  atlas: AtlasView | null,
  layerNumber: number | undefined,
  cell: number,
): string {
  const entry = cells[cell] ?? 0;
  const place = `Layer ${layerNumber}, expert ${cell % cols}`;
  return [place, TIER_NAMES[entry >> 6], usesOf(entry & 63), atlas && topicOf(atlas, cell)].filter(Boolean).join(" · ");
}

interface Props {
  readonly api: Api;
  readonly picture: Picture;
  /** For the details, whichever picture is shown. */
  readonly atlas: AtlasView | null;
  readonly layerNumbers: readonly number[];
  readonly isLive: boolean;
}

export function HeatMap({ api, picture, atlas, layerNumbers, isLive }: Props): VNode {
  const { rows, cols } = picture.map;
  const canvas = useRef<HTMLCanvasElement>(null);
  const painter = useRef<MapPainter | null>(null);
  const [cell, setCell] = useState<number | undefined>(undefined);

  useLayoutEffect(() => {
    if (!canvas.current) return;
    painter.current ??= new MapPainter(canvas.current);
    const show = (): void => painter.current?.show(picture);
    const theme = matchMedia("(prefers-color-scheme: dark)");
    // It calls once at the start, too.
    const sizes = new ResizeObserver(show);
    sizes.observe(canvas.current);
    theme.addEventListener("change", show);
    return () => {
      sizes.disconnect();
      theme.removeEventListener("change", show);
    };
  }, [picture]);

  useEffect(() => () => painter.current?.stop(), []);

  useEffect(() => {
    if (!isLive) return;
    let since = 0;
    return repeat(async () => {
      // The page's status shows a server that is away.
      const { latest, steps } = await api.steps(since).catch(() => ({ latest: since, steps: [] }));
      painter.current?.flash(since === 0 ? steps.slice(-1) : steps, STEPS_MS);
      since = latest;
    }, STEPS_MS);
  }, [api, isLive]);

  const pick = (row: number, col: number): void =>
    setCell(clamp(Math.floor(row), 0, rows - 1) * cols + clamp(Math.floor(col), 0, cols - 1));
  const [row, col] = [Math.floor((cell ?? 0) / cols), (cell ?? 0) % cols];

  function onPointer({ clientX, clientY }: PointerEvent): void {
    const box = canvas.current?.getBoundingClientRect();
    if (box) pick(((clientY - box.top) / box.height) * rows, ((clientX - box.left) / box.width) * cols);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const move = MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    pick(row + move[0], col + move[1]);
  }

  const height = Math.max(LEAST_HEIGHT, rows * LEAST_ROW_PIXELS);
  const share = (part: number, whole: number): string => `${(100 * part) / whole}%`;
  return (
    <>
      <div class="map">
        <div class="axis rows" aria-hidden="true">
          <span>{layerNumbers[0]}</span>
          <span class="name">layer</span>
          <span>{layerNumbers.at(-1)}</span>
        </div>
        <div class="scroller">
          <div class="plot" style={{ minHeight: `${height}px`, minWidth: `${cols * LEAST_COLUMN_PIXELS}px` }}>
            <canvas
              ref={canvas}
              tabIndex={0}
              aria-label={`Map of ${rows} layers by ${cols} experts. Arrow keys choose an expert.`}
              onPointerMove={onPointer}
              onPointerDown={onPointer}
              onPointerLeave={({ pointerType }) => pointerType === "mouse" && setCell(undefined)}
              onFocus={() => setCell((chosen) => chosen ?? 0)}
              onBlur={() => setCell(undefined)}
              onKeyDown={onKeyDown}
            />
            {cell !== undefined && (
              <i
                class="cursor"
                style={{ top: share(row, rows), left: share(col, cols), height: share(1, rows), width: share(1, cols) }}
              />
            )}
          </div>
        </div>
        <div class="axis cols" aria-hidden="true">
          <span>0</span>
          <span>expert</span>
          <span>{cols - 1}</span>
        </div>
      </div>
      <p class={cell === undefined ? "details muted" : "details"} aria-live="polite">
        {cell === undefined
          ? "Point at an expert, or choose one with the arrow keys."
          : detailsOf(picture.map, atlas, layerNumbers[row], cell)}
      </p>
    </>
  );
}
