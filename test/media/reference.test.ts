import { describe, expect, test } from "vitest";
import { resample } from "../../launcher/media/audio/resample.ts";
import { decodeImage } from "../../launcher/media/decode/image.ts";
import { openRecording } from "../../launcher/media/decode/sound.ts";
import { cells } from "../../launcher/media/media.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { scratchFolder } from "../support/commands.ts";
import { CASES, folderWith, largestError, PROCESSORS, prepare, recorded, recordedValues, wavOf } from "./recorded.ts";

const scratch = scratchFolder();

test.each(Object.entries(CASES.pixels))("%s has Pillow's pixels", async (file, expected) => {
  const { width, height, data } = await decodeImage(recorded(file));
  const colours = Buffer.from(data.filter((_, at) => at % 4 < 3));
  expect(`${width}x${height} ${sha256(colours).slice(0, 16)}`).toBe(expected);
});

test.each(Object.entries(CASES.samples))("%s has libsndfile's samples", async (file, values) => {
  const samples = await openRecording(recorded(file)).decode();
  expect(largestError(samples, recordedValues(values))).toBeLessThan(2e-7);
});

test.each(CASES.rows)("$kind of $file are transformers' ($values)", async ({ kind, file, config, grid, values }) => {
  const { patch_size, size, merge_size: merge, temporal_patch_size: frames = 2 } = config.image_processor ?? {};
  const processor = { ...PROCESSORS[kind], patch: patch_size ?? size?.height, merge, frames };
  const prepared = await prepare(recorded(file), processor, folderWith(scratch, { "processor_config.json": config }));
  const expected = recordedValues(values);
  const side = merge ?? 1;
  if (grid) expect(prepared).toMatchObject({ grid, layout: [grid[0], grid[1] / side, grid[2] / side] });
  if (kind !== "mel-levels") return expect(largestError(prepared.values, expected)).toBeLessThan(1e-6);
  expect(largestError(prepared.values, expected)).toBeLessThanOrEqual(1);
  expect(prepared.values.filter((value, at) => value !== expected[at]).length / expected.length).toBeLessThan(1e-3);
});

test.each(CASES.ported)(
  "$processor.kind of $file are mlx-vlm's ($values)",
  async ({ file, processor, config, grid, tokens, values }) => {
    const folder = folderWith(scratch, { "preprocessor_config.json": config });
    const prepared = await prepare(recorded(file), { ...PROCESSORS[processor.kind], ...processor }, folder);
    expect([prepared.grid, cells(prepared.layout)]).toEqual([grid, tokens]);
    expect(largestError(prepared.values, recordedValues(values))).toBeLessThan(1e-6);
  },
);

describe("a sound of another rate", () => {
  const tone = (hertz, rate) =>
    Float32Array.from({ length: Math.floor(rate / 10) }, (_, at) => Math.sin((2 * Math.PI * hertz * at) / rate));

  test.each([8000, 11025, 22050, 22254, 44100, 48000, 96000])("keeps its tones from %i Hz", async (rate) => {
    const highest = Math.min(rate, 16000) / 2;
    const inner = (samples) => samples.subarray(200, 1400);
    for (const hertz of [100, 0.5 * highest, 0.91 * highest]) {
      const resampled = await resample(tone(hertz, rate), rate, 16000);
      expect(largestError(inner(resampled), inner(tone(hertz, 16000)))).toBeLessThan(1e-5);
    }
    for (const hertz of [8010, 10000].filter((each) => each < rate / 2))
      expect(largestError(inner(await resample(tone(hertz, rate), rate, 16000)), Array(1200).fill(0))).toBeLessThan(
        1e-5,
      );
  });

  test("gets the frames and the loudest band that it has at the processor's", async () => {
    const heard = async (rate) => {
      const { grid, values } = await prepare(wavOf(tone(3000, rate), rate), PROCESSORS["mel-levels"]);
      return { grid, loudest: values.subarray(80).indexOf(Math.max(...values)) };
    };
    expect(await heard(44100)).toEqual(await heard(16000));
    expect((await heard(44100)).loudest).toBeGreaterThan(50);
  });
});
