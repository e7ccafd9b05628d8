import { blank, pixelWords, type Raster } from "../image/raster.ts";
import { damaged, FileFault } from "./faults.ts";
import { formatOf } from "./formats.ts";
import { imageHeader } from "./image-header.ts";
import { decodeInThread } from "./thread.ts";

const MOST_PIXELS = 2 ** 26;
const MOST_SIDE = 65_500;
/** The JPEG decoder's warnings after which it makes pixels up. */
const LOST_PIXELS = /premature end|bad Huffman|instead of RST/i;

/** Orientations from 5 on exchange the axes. Some then read the stored columns, or the stored lines, backwards. */
function upright(stored: Raster, orientation: number): Raster {
  if (orientation === 1) return stored;
  const { width, height } = stored;
  const isTransposed = orientation >= 5;
  const turned = blank(isTransposed ? { width: height, height: width } : stored);
  const column = [2, 3, 7, 8].includes(orientation) ? -1 : 1;
  const line = [3, 4, 6, 7].includes(orientation) ? -width : width;
  const corner = (column < 0 ? width - 1 : 0) + (line < 0 ? (height - 1) * width : 0);
  const [across, down] = isTransposed ? [line, column] : [column, line];
  const [from, to] = [pixelWords(stored), pixelWords(turned)];
  for (let y = 0, at = 0; y < turned.height; y++)
    for (let x = 0; x < turned.width; x++) to[at++] = from[corner + y * down + x * across] as number;
  return turned;
}

export async function decodeImage(bytes: Buffer): Promise<Raster> {
  const format = formatOf(bytes, "image");
  const { width, height, orientation } = imageHeader(format, bytes);
  if (width * height === 0) throw damaged(format, "it has no pixels");
  if (width * height > MOST_PIXELS || Math.max(width, height) > MOST_SIDE)
    throw new FileFault(
      `The image has ${width} by ${height} pixels, and the limits are ${MOST_PIXELS} in all and ${MOST_SIDE} a side. Scale it down.`,
    );
  const { image, complaints } = await decodeInThread(format, bytes);
  const loss = complaints.find((line) => LOST_PIXELS.test(line));
  if (loss) throw damaged(format, loss);
  if (image.width !== width || image.height !== height || image.data.length !== 4 * width * height)
    throw damaged(format, "its pixels don't have the size that it declares");
  return upright(image, orientation);
}
