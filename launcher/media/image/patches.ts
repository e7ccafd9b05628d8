// Cuts an image into the rows that a tower reads.
import { inSlices } from "../in-slices.ts";
import type { Grid } from "../media.ts";
import type { Normalisation } from "../processor.ts";
import type { Raster, Size } from "./raster.ts";

export interface Cut extends Normalisation {
  readonly patch: number;
  /** Rows go square by square of this many patches a side, and line by line within one. With 1, line by line. */
  readonly merge: number;
  readonly frames: number;
  /** A row is [frames][patch][patch][channel] rather than [channel][frames][patch][patch]. */
  readonly channelsLast: boolean;
  /** The byte that the canvas has beyond the image. */
  readonly padding: number;
}

export interface Patches {
  readonly grid: Grid;
  readonly values: Float32Array;
}

/** The image lies at the top left of `canvas`, whose sides are whole squares. Its alpha is not read. */
export async function cutPatches(image: Raster, canvas: Size, cut: Cut): Promise<Patches> {
  const { patch, merge, frames, channelsLast, padding } = cut;
  const [lines, columns, pixels] = [canvas.height / patch, canvas.width / patch, patch * patch];
  const [channelStep, frameStep, pixelStep] = channelsLast ? [1, 3 * pixels, 3] : [frames * pixels, pixels, 1];
  const values = new Float32Array(lines * columns * 3 * frames * pixels);
  await inSlices(lines * columns, (row) => {
    const [square, within] = [Math.floor(row / merge ** 2), row % merge ** 2];
    const top = patch * (merge * Math.floor(square / (columns / merge)) + Math.floor(within / merge));
    const left = patch * (merge * (square % (columns / merge)) + (within % merge));
    for (const channel of [0, 1, 2] as const) {
      const [mean, std] = [cut.mean[channel], cut.std[channel]];
      let at = row * 3 * frames * pixels + channel * channelStep;
      for (let y = top; y < top + patch; y++)
        for (let x = left; x < left + patch; x++, at += pixelStep) {
          const isInside = y < image.height && x < image.width;
          const byte = isInside ? (image.data[4 * (y * image.width + x) + channel] as number) : padding;
          for (let frame = 0; frame < frames; frame++) values[at + frame * frameStep] = (byte / 255 - mean) / std;
        }
    }
  });
  return { grid: [1, lines, columns], values };
}
