// The size that each kind of processor gives an image, within `tokens`.
import { FileFault } from "../decode/faults.ts";
import type { NativePatches, PaddedPatches, StretchedPatches, Tiles } from "../processor.ts";
import type { Size } from "./raster.ts";

export interface Fit {
  /** What the image is resized to. */
  readonly content: Size;
  /** With the padding on its right and below it. */
  readonly canvas: Size;
}

const MOST_ELONGATION = 200;

export const area = ({ width, height }: Size): number => width * height;
export const eachSide = ({ width, height }: Size, change: (side: number) => number): Size => ({
  width: change(width),
  height: change(height),
});

/** As Python's round(). */
export function roundToEven(value: number): number {
  return Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

/** The greatest number from 1 to `most` that fits, or else 0. */
function greatest(most: number, fits: (candidate: number) => boolean): number {
  let low = 0;
  for (let high = most; low < high; ) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

export function fitStretched(image: Size, processor: StretchedPatches, tokens: number): Fit {
  const { width, height } = image;
  if (Math.max(width / height, height / width) > MOST_ELONGATION)
    throw new FileFault(
      `The image has ${width} by ${height} pixels, but one side may be at most ${MOST_ELONGATION} times the other. Crop it.`,
    );
  const unit = processor.patch * processor.merge;
  const most = Math.min(processor.mostPixels, tokens * unit ** 2);
  const least = Math.min(processor.leastPixels, most);
  let units = eachSide(image, (side) => roundToEven(side / unit));
  if (area(units) * unit ** 2 > most)
    units = eachSide(image, (side) => Math.max(1, Math.floor(side / Math.sqrt(area(image) / most) / unit)));
  else if (area(units) * unit ** 2 < least)
    units = eachSide(image, (side) => Math.ceil((side * Math.sqrt(least / area(image))) / unit));
  // Rounding up may pass the reference's bound, but not the engine's.
  while (area(units) > tokens) {
    const longer = units.width > units.height ? "width" : "height";
    units = { ...units, [longer]: units[longer] - 1 };
  }
  const canvas = eachSide(units, (side) => side * unit);
  return { content: canvas, canvas };
}

export function fitPadded(image: Size, processor: PaddedPatches, tokens: number): Fit {
  const { width, height } = image;
  const unit = processor.patch * processor.merge;
  const most = Math.min(processor.mostTokens, tokens) * unit ** 2;
  const least = Math.min(processor.leastTokens * unit ** 2, most);
  const padded = (size: Size): Size => eachSide(size, (side) => Math.ceil(Math.max(1, side) / unit) * unit);
  let canvas = padded(image);
  if (area(canvas) < least) canvas = padded(eachSide(image, (side) => side * Math.sqrt(least / area(image))));
  if (area(canvas) > most) {
    const ofHeight = (lines: number): Size => padded({ width: Math.floor((width * lines) / height), height: lines });
    canvas = ofHeight(greatest(height, (lines) => area(ofHeight(lines)) <= most));
  }
  const scale = Math.min(canvas.height / height, canvas.width / width, area(image) >= least ? 1 : Infinity);
  return { content: eachSide(image, (side) => Math.max(1, Math.floor(side * scale))), canvas };
}

export function fitNative(image: Size, processor: NativePatches, tokens: number): Fit {
  const { patch, merge, mostPatches, mostPatchesAlong } = processor;
  const [unit, edge] = [patch * merge, Math.max(image.width, image.height)];
  const scaled = (scale: number): Fit => {
    const content = eachSide(image, (side) => Math.max(1, Math.floor(side * scale)));
    return { content, canvas: eachSide(content, (side) => Math.ceil(side / unit) * unit) };
  };
  const fits = (scale: number): boolean => area(scaled(scale).canvas) <= tokens * unit ** 2;
  const patches = area(eachSide(image, (side) => Math.max(1, Math.floor(side / patch))));
  const wanted = Math.min(1, Math.sqrt(mostPatches / patches), (mostPatchesAlong * patch) / edge);
  return scaled(fits(wanted) ? wanted : greatest(Math.floor(edge * wanted), (length) => fits(length / edge)) / edge);
}

export function fitTiles(image: Size, { patch, scale, mostEnlargedEdge }: Tiles, tokens: number): Fit {
  const edge = Math.max(image.width, image.height);
  const ofEdge = (length: number): Fit => {
    const content = eachSide(image, (side) => Math.max(1, Math.floor(side * (length / edge) + 0.5)));
    const [columns, lines] = [Math.floor(content.width / patch) + 1, Math.ceil(content.height / patch)];
    return { content, canvas: { width: columns * patch, height: lines * patch } };
  };
  const fits = (length: number): boolean => area(ofEdge(length).canvas) <= tokens * patch ** 2;
  const wanted = Math.min(edge * scale, Math.max(mostEnlargedEdge, edge));
  return ofEdge(fits(wanted) ? wanted : greatest(Math.floor(wanted), fits));
}
