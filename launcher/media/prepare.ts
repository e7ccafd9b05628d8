// From the bytes of a file to the rows that a tower reads.
import { Refusal } from "../errors.ts";
import type { TowerSizes } from "../family-table.ts";
import { framingOf, melLevels } from "./audio/mel-levels.ts";
import { resample, resampledLength } from "./audio/resample.ts";
import { FileFault } from "./decode/faults.ts";
import { decodeImage } from "./decode/image.ts";
import { openRecording } from "./decode/sound.ts";
import { processImage } from "./image/process.ts";
import type { Grid, MediaFile, Prepared } from "./media.ts";
import type { MelLevels } from "./processor.ts";
import { configuredProcessor } from "./processor-config.ts";

async function prepareSound(bytes: Buffer, processor: MelLevels, mostTokens: number): Promise<Prepared> {
  const { rate, length, decode } = openRecording(bytes);
  const tokens = Math.ceil(resampledLength(length, rate, processor.rate) / framingOf(processor).hop);
  if (tokens > mostTokens)
    throw new FileFault(
      `The sound lasts ${(length / rate).toFixed(1)} s and takes ${tokens} tokens, but --audio-tokens is ${mostTokens}. Shorten it, or raise that.`,
    );
  const values = await melLevels(await resample(await decode(), rate, processor.rate), processor);
  const grid: Grid = [tokens, 1, 1];
  return { modality: "audio", grid, layout: grid, values };
}

/** `folder` may have processor files. An image past `mostTokens` is scaled down, and such a sound is refused. */
export async function prepareMedia(
  { modality, name, bytes: view }: MediaFile,
  tower: Pick<TowerSizes, "processor">,
  folder: string,
  mostTokens: number,
): Promise<Prepared> {
  const processor = configuredProcessor(tower.processor, folder);
  const bytes = Buffer.from(view.buffer, view.byteOffset, view.length);
  try {
    if (mostTokens < 1) throw new FileFault(`--${modality}-tokens is 0, which turns ${modality} input off.`);
    if (processor.kind === "mel-levels") return await prepareSound(bytes, processor, mostTokens);
    const image = await decodeImage(bytes);
    const { width, height } = image;
    return { modality, ...(await processImage(image, processor, mostTokens)), original: { width, height } };
  } catch (error) {
    throw error instanceof FileFault ? new Refusal(`${name}: ${error.message}`) : error;
  }
}
