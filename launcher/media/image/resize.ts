// Antialiased resizing in fixed point: first across and then down, with rounding to bytes after each pass.
import { inSlices } from "../in-slices.ts";
import { blank, type Raster, type Size } from "./raster.ts";

export interface Filter {
  /** It is 0 from this distance on. */
  readonly reach: number;
  weight(distance: number): number;
}

const sinc = (x: number): number => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

/** Keys' cubic with a = -0.5. */
export const BICUBIC: Filter = {
  reach: 2,
  weight: (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4)),
};
export const LANCZOS: Filter = { reach: 3, weight: (x) => sinc(x) * sinc(x / 3) };

/** Whose rounding to follow. Pillow's weights have 22 bits after the point, and PyTorch's as many as fit an int16. */
export type Rounding = "pytorch" | "pillow";

interface Pass {
  readonly bits: number;
  /** For each new pixel, the first old one that it reads, and the weights from there on. */
  readonly taps: readonly { readonly first: number; readonly weights: Int32Array }[];
}

function passOf(from: number, to: number, { reach, weight }: Filter, rounding: Rounding): Pass {
  const scale = from / to;
  const spread = Math.max(scale, 1);
  let largest = 0;
  const exact = Array.from({ length: to }, (_, index) => {
    const centre = scale * (index + 0.5);
    const first = Math.max(Math.trunc(centre - reach * spread + 0.5), 0);
    const end = Math.min(Math.trunc(centre + reach * spread + 0.5), from);
    const raw = Float64Array.from({ length: end - first }, (_, tap) => {
      const distance = Math.abs((first + tap - centre + 0.5) * (1 / spread));
      return distance < reach ? weight(distance) : 0;
    });
    const sum = raw.reduce((a, b) => a + b);
    const weights = raw.map((each) => each / sum);
    largest = weights.reduce((a, b) => Math.max(a, b), largest);
    return { first, weights };
  });
  let bits = 22;
  while (rounding === "pytorch" && Math.round(largest * 2 ** bits) >= 2 ** 15) bits--;
  const fixed = (each: number): number => Math.sign(each) * Math.round(Math.abs(each) * 2 ** bits);
  return { bits, taps: exact.map(({ first, weights }) => ({ first, weights: Int32Array.from(weights, fixed) })) };
}

/** One new pixel, from old ones that lie `stride` bytes apart. */
function blend(
  to: Uint8ClampedArray,
  at: number,
  from: Uint8ClampedArray,
  start: number,
  stride: number,
  weights: Int32Array,
  bits: number,
): void {
  let red = 1 << (bits - 1);
  let green = red;
  let blue = red;
  let alpha = red;
  for (let tap = 0, source = start; tap < weights.length; tap++, source += stride) {
    const weight = weights[tap] as number;
    red += weight * (from[source] as number);
    green += weight * (from[source + 1] as number);
    blue += weight * (from[source + 2] as number);
    alpha += weight * (from[source + 3] as number);
  }
  to[at] = red >> bits;
  to[at + 1] = green >> bits;
  to[at + 2] = blue >> bits;
  to[at + 3] = alpha >> bits;
}

async function across(image: Raster, { bits, taps }: Pass): Promise<Raster> {
  const resized = blank({ width: taps.length, height: image.height });
  await inSlices(image.height, (y) => {
    taps.forEach(({ first, weights }, x) => {
      blend(resized.data, 4 * (y * taps.length + x), image.data, 4 * (y * image.width + first), 4, weights, bits);
    });
  });
  return resized;
}

async function down({ width, data }: Raster, { bits, taps }: Pass): Promise<Raster> {
  const resized = blank({ width, height: taps.length });
  await inSlices(taps.length, (y) => {
    const { first, weights } = taps[y] as Pass["taps"][number];
    for (let x = 0; x < width; x++)
      blend(resized.data, 4 * (y * width + x), data, 4 * (first * width + x), 4 * width, weights, bits);
  });
  return resized;
}

/** Alpha is resized like a colour, and has no effect on the others. */
export async function resize(image: Raster, size: Size, filter: Filter, rounding: Rounding): Promise<Raster> {
  const pass = (side: keyof Size): Pass => passOf(image[side], size[side], filter, rounding);
  const wide = size.width === image.width ? image : await across(image, pass("width"));
  return size.height === image.height ? wide : down(wide, pass("height"));
}
