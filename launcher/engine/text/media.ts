// The images and audio of Colibrì's protocol, which its gateway has prepared.
import { Refusal } from "../../errors.ts";
import { cells, type Grid, type Prepared } from "../../media/media.ts";
import type { Checkpoint } from "../../model/checkpoint.ts";
import { mostTokens, towerFor, towersOf } from "../../model/towers.ts";
import type { Settings } from "../../settings.ts";
import { countIn, type Received } from "./codec.ts";

/** The side of a token in patches, if the tower reads them in that gateway's order. */
function mergeOf(checkpoint: Checkpoint): number | undefined {
  const processor = towersOf(checkpoint).find(({ modality }) => modality === "image")?.processor;
  return processor?.kind === "stretched-patches" || processor?.kind === "padded-patches" ? processor.merge : undefined;
}

/** The most tokens of a frame's image; 0 where none is taken. */
export function imageTokensOf(checkpoint: Checkpoint, settings: Settings): number {
  return mergeOf(checkpoint) ? mostTokens(settings, "image") : 0;
}

export function imageBytesOf(checkpoint: Checkpoint, imageTokens: number): number {
  if (imageTokens === 0) return 0;
  const { rowsPerToken, inputWidth } = towerFor(checkpoint, "image");
  return imageTokens * rowsPerToken * inputWidth * 4;
}

/** IMAGE id bytes height width */
export function imageIn({ fields, payload, fault }: Received, checkpoint: Checkpoint, imageTokens: number): Prepared {
  const { inputWidth } = towerFor(checkpoint, "image");
  const merge = mergeOf(checkpoint);
  if (!merge) throw new Refusal("This family's tower reads other patches than IMAGE has. Use `coli serve`.");
  if (fault) throw new Refusal(fault.replace(/^\S+ /, ""));
  const [height = 0, width = 0] = fields.slice(3, 5).map(countIn);
  if (!height || !width || height % merge || width % merge)
    throw new Refusal(`The grid's sides must be multiples of ${merge}.`);
  const grid: Grid = [1, height, width];
  const layout: Grid = [1, height / merge, width / merge];
  if (cells(layout) > imageTokens)
    throw new Refusal(`The image has ${cells(layout)} tokens, and --image-tokens is ${imageTokens}.`);
  if (countIn(fields[2]) !== cells(grid) * inputWidth * 4)
    throw new Refusal(`A patch has ${inputWidth} float32 values.`);
  return { modality: "image", grid, layout, values: new Float32Array(new Uint8Array(payload).buffer) };
}

/** A byte for each band of each frame. Each run of placeholders in `ids` is one sound, with a frame for each. */
export function soundsIn(
  levels: Buffer,
  ids: readonly number[],
  checkpoint: Checkpoint,
  audioTokens: number,
): Prepared[] {
  const { processor, placeholder, inputWidth } = towerFor(checkpoint, "audio");
  if (processor.kind !== "mel-levels" || levels.some((level) => level >= processor.levels))
    throw new Refusal("This model's tower reads other audio than this protocol has. Use `coli serve`.");
  const frames = ids.filter((id) => id === placeholder).length;
  if (levels.length !== frames * inputWidth)
    throw new Refusal(
      `The audio has ${levels.length} bytes, but needs ${inputWidth} for each of the prompt's ${frames} placeholders.`,
    );
  const lengths: number[] = [];
  for (const [at, id] of ids.entries())
    if (id === placeholder) lengths.push(ids[at - 1] === id ? (lengths.pop() as number) + 1 : 1);
  let end = 0;
  return lengths.map((length) => {
    if (length > audioTokens) throw new Refusal(`A sound has ${length} tokens, and --audio-tokens is ${audioTokens}.`);
    const start = end;
    end += length * inputWidth;
    const grid: Grid = [length, 1, 1];
    return { modality: "audio", grid, layout: grid, values: Float32Array.from(levels.subarray(start, end)) };
  });
}
