// Transparency, with the rounding of Pillow and NumPy.
import { inSlices } from "../in-slices.ts";
import type { Backdrop } from "../processor.ts";
import { blank, type Raster, type Size } from "./raster.ts";
import { BICUBIC, resize } from "./resize.ts";

type Change = (colour: number, alpha: number, x: number, y: number) => number;

/** Opaque pixels stay as they are, and so does alpha. */
async function changeTranslucent(image: Raster, change: Change): Promise<Raster> {
  const changed = blank(image);
  const { data, width } = changed;
  data.set(image.data);
  await inSlices(image.height, (y) => {
    for (let x = 0, at = 4 * y * width; x < width; x++, at += 4) {
      const alpha = data[at + 3] as number;
      if (alpha === 255) continue;
      for (let channel = at; channel < at + 3; channel++) data[channel] = change(data[channel] as number, alpha, x, y);
    }
  });
  return changed;
}

/** Colours are weighted by their alpha, so that hidden ones don't bleed into their neighbours. */
export async function resizeWithAlpha(image: Raster, size: Size): Promise<Raster> {
  if (size.width === image.width && size.height === image.height) return image;
  const weighted = await changeTranslucent(image, (colour, alpha) => Math.round((colour * alpha) / 255));
  const resized = await resize(weighted, size, BICUBIC, "pillow");
  return changeTranslucent(resized, (colour, alpha) => (alpha === 0 ? colour : Math.floor((255 * colour) / alpha)));
}

/** The result's alpha means nothing. */
export function flatten(image: Raster, { square, first, second }: Backdrop): Promise<Raster> {
  const { floor, fround } = Math;
  return changeTranslucent(image, (colour, alpha, x, y) => {
    const behind = (floor(x / square) + floor(y / square)) % 2 === 0 ? first : second;
    const share = fround(alpha / 255);
    return floor(fround(fround(share * colour) + fround(fround(1 - share) * behind)));
  });
}
