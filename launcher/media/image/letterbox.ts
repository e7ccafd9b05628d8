// The geometry of the processor kind "letterboxed-lines".
import { FileFault } from "../decode/faults.ts";
import type { LetterboxedLines } from "../processor.ts";
import { area, eachSide, type Fit, roundToEven } from "./fit.ts";
import { blank, pixelWords, type Raster, type Size } from "./raster.ts";

const GREY = 127;
/** One square, the end of its line, and the two ends of the image. */
const LEAST_TOKENS = 4;

export function framedTokens(canvas: Size, { patch, merge }: LetterboxedLines): number {
  const squares = eachSide(canvas, (side) => Math.ceil(side / patch / merge));
  return squares.height * (squares.width + 1) + 2;
}

function largestCanvas({ width, height }: Size, { patch, merge }: LetterboxedLines, tokens: number): Size {
  const [unit, ratio] = [patch * merge, height / width];
  // The root of ratio * columns * (columns + 1) + 2 = tokens.
  const columns = Math.sqrt((tokens - 2) / ratio + 0.25) - 0.5;
  const lines = columns * ratio;
  if (columns < 1) return { width: unit, height: Math.floor((tokens - 2) / 2) * unit };
  if (lines < 1) return { width: (tokens - 3) * unit, height: unit };
  const scale = Math.min((Math.floor(columns) * unit) / width, (Math.floor(lines) * unit) / height);
  return eachSide({ width, height }, (side) => Math.max(1, Math.floor((side * scale) / patch)) * patch);
}

function contained({ width, height }: Size, canvas: Size): Size {
  const rounded = (side: number): number => Math.max(1, roundToEven(side));
  return width / height > canvas.width / canvas.height
    ? { ...canvas, height: rounded((height / width) * canvas.width) }
    : { ...canvas, width: rounded((width / height) * canvas.height) };
}

export function fitLetterboxed(image: Size, processor: LetterboxedLines, tokens: number): Fit {
  const { patch, leastPixels, widest } = processor;
  const most = Math.min(processor.mostTokens, tokens);
  if (most < LEAST_TOKENS) {
    const bound = most === tokens ? "--image-tokens" : "max_image_tokens in config.json";
    throw new FileFault(`An image takes at least ${LEAST_TOKENS} tokens, but ${bound} is ${most}. Raise that.`);
  }
  const isSqueezed = widest > 0 && image.width >= widest * image.height;
  const given = { width: isSqueezed ? widest * image.height : image.width, height: image.height };
  const growth = Math.sqrt(leastPixels / area(given));
  const wanted = area(given) < leastPixels ? eachSide(given, (side) => Math.max(1, Math.floor(side * growth))) : given;
  let canvas = eachSide(wanted, (side) => Math.ceil(side / patch) * patch);
  if (framedTokens(canvas, processor) > most) canvas = largestCanvas(wanted, processor, most);
  return { content: isSqueezed ? canvas : contained(image, canvas), canvas };
}

export function centredOnGrey(image: Raster, canvas: Size): Raster {
  const boxed = blank(canvas);
  boxed.data.fill(GREY);
  const [left, top] = [roundToEven((canvas.width - image.width) / 2), roundToEven((canvas.height - image.height) / 2)];
  const [to, from] = [pixelWords(boxed), pixelWords(image)];
  for (let y = 0; y < image.height; y++)
    to.set(from.subarray(y * image.width, (y + 1) * image.width), (top + y) * canvas.width + left);
  return boxed;
}
