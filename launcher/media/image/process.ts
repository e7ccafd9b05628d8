// From upright pixels to a tower's rows, for each kind of processor.
import type { Prepared } from "../media.ts";
import type { LetterboxedLines, MelLevels, MergedPatches, NativePatches, Processor, Tiles } from "../processor.ts";
import { flatten, resizeWithAlpha } from "./alpha.ts";
import { type Fit, fitNative, fitPadded, fitStretched, fitTiles } from "./fit.ts";
import { centredOnGrey, fitLetterboxed, framedTokens } from "./letterbox.ts";
import { cutPatches } from "./patches.ts";
import type { Raster, Size } from "./raster.ts";
import { BICUBIC, LANCZOS, resize } from "./resize.ts";

type Rows = Pick<Prepared, "grid" | "layout" | "values">;

async function squareRows(resized: Raster, canvas: Size, processor: MergedPatches): Promise<Rows> {
  const { grid, values } = await cutPatches(resized, canvas, { ...processor, channelsLast: false, padding: 0 });
  return { grid, layout: [1, grid[1] / processor.merge, grid[2] / processor.merge], values };
}

async function mergedRows(image: Raster, { content, canvas }: Fit, processor: MergedPatches): Promise<Rows> {
  return squareRows(await resize(image, content, BICUBIC, "pytorch"), canvas, processor);
}

async function nativeRows(image: Raster, { content, canvas }: Fit, processor: NativePatches): Promise<Rows> {
  const { backdrop, flattensLast } = processor;
  const flat = async (raster: Raster): Promise<Raster> => (backdrop ? flatten(raster, backdrop) : raster);
  const resized = flattensLast
    ? await flat(await resizeWithAlpha(image, content))
    : await resize(await flat(image), content, BICUBIC, "pillow");
  return squareRows(resized, canvas, processor);
}

async function lineRows(image: Raster, { content, canvas }: Fit, processor: LetterboxedLines): Promise<Rows> {
  const boxed = centredOnGrey(await resize(image, content, BICUBIC, "pillow"), canvas);
  const patches = await cutPatches(boxed, canvas, { ...processor, merge: 1, channelsLast: false, padding: 0 });
  return { ...patches, layout: [1, 1, framedTokens(canvas, processor)] };
}

async function tileRows(image: Raster, { content, canvas }: Fit, processor: Tiles): Promise<Rows> {
  const resized = await resize(image, content, LANCZOS, "pytorch");
  // The reference pads with -1 before it divides by 255.
  const patches = await cutPatches(resized, canvas, { ...processor, merge: 1, channelsLast: true, padding: -1 });
  return { ...patches, layout: patches.grid };
}

/** The image is scaled down until it has at most `tokens`. */
export function processImage(image: Raster, processor: Exclude<Processor, MelLevels>, tokens: number): Promise<Rows> {
  switch (processor.kind) {
    case "stretched-patches":
      return mergedRows(image, fitStretched(image, processor, tokens), processor);
    case "padded-patches":
      return mergedRows(image, fitPadded(image, processor, tokens), processor);
    case "native-patches":
      return nativeRows(image, fitNative(image, processor, tokens), processor);
    case "letterboxed-lines":
      return lineRows(image, fitLetterboxed(image, processor, tokens), processor);
    case "tiles":
      return tileRows(image, fitTiles(image, processor, tokens), processor);
  }
}
