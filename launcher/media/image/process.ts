// From upright pixels to a tower's rows, for each kind of processor.
import type { Prepared } from "../media.ts";
import type { MelLevels, MergedPatches, Processor, Tiles } from "../processor.ts";
import { type Fit, fitPadded, fitStretched, fitTiles } from "./fit.ts";
import { cutPatches } from "./patches.ts";
import type { Raster } from "./raster.ts";
import { BICUBIC, LANCZOS, resize } from "./resize.ts";

type Rows = Pick<Prepared, "grid" | "layout" | "values">;

async function mergedRows(image: Raster, { content, canvas }: Fit, processor: MergedPatches): Promise<Rows> {
  const resized = await resize(image, content, BICUBIC, "pytorch");
  const { grid, values } = await cutPatches(resized, canvas, { ...processor, channelsLast: false, padding: 0 });
  return { grid, layout: [1, grid[1] / processor.merge, grid[2] / processor.merge], values };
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
    case "tiles":
      return tileRows(image, fitTiles(image, processor, tokens), processor);
  }
}
