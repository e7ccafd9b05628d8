import fc from "fast-check";
import { expect, test } from "vitest";
import { fitPadded, fitStretched, fitTiles } from "../../launcher/media/image/fit.ts";
import { configuredProcessor } from "../../launcher/media/processor-config.ts";
import { scratchFolder } from "../support/commands.ts";
import { folderWith, PROCESSORS, prepare, recorded } from "./recorded.ts";

const scratch = scratchFolder();
const { "stretched-patches": STRETCHED, "padded-patches": PADDED, tiles: TILES, "mel-levels": MEL } = PROCESSORS;
const configured = (processor, older, combined = {}) =>
  configuredProcessor(
    processor,
    folderWith(scratch, { "preprocessor_config.json": older, "processor_config.json": combined }),
  );

test("without files the descriptor decides, and the combined file's section goes before the older file", () => {
  for (const processor of Object.values(PROCESSORS)) expect(configuredProcessor(processor, scratch)).toEqual(processor);
  const older = { size: { shortest_edge: 50, longest_edge: 60 }, max_pixels: 70, image_mean: 0.25 };
  expect(configured(STRETCHED, older)).toMatchObject({ leastPixels: 50, mostPixels: 70, mean: [0.25, 0.25, 0.25] });
  expect(configured(STRETCHED, older, { image_processor: { min_pixels: 9 } })).toEqual({
    ...STRETCHED,
    leastPixels: 9,
  });
  expect(configured(STRETCHED, { size: [672, 672] })).toEqual(STRETCHED);
  expect(configured(MEL, {}, { audio_processor: { sampling_rate: 8000 } }).rate).toBe(8000);
  expect(configured({ ...TILES, scale: 2 }, { rescale_image_frac: null }).scale).toBe(1);
});

test.each([
  ["patch_size is 14, but this model's tower needs 3", STRETCHED, { patch_size: 14 }],
  ["merge_size is 4", PADDED, { merge_size: 4 }],
  ["temporal_patch_size is 1", PADDED, { temporal_patch_size: 1 }],
  ["resample = 2 is not implemented", STRETCHED, { resample: 2 }],
  ["do_resize = false is not implemented", PADDED, { do_resize: false }],
  ["patch_expand_factor = 2 is not implemented", PADDED, { patch_expand_factor: 2 }],
  ["image_std must be one or three positive numbers", TILES, { image_std: [1, 0, 1] }],
  ['max_pixels is the text "many"', STRETCHED, { max_pixels: "many" }],
  ["size.width is 6", TILES, { size: { height: 5, width: 6 } }],
  ["feature_size is 128", MEL, { feature_size: 128 }],
  ["n_fft = 2048 is not implemented", MEL, { n_fft: 2048 }],
  ["a hop has 160000 samples", MEL, { audio_token_duration_s: 10 }],
])("refuses a config where %s", (message, processor, older) => {
  expect(() => configured(processor, older)).toThrow(`preprocessor_config.json: ${message}`);
});

test("refuses levels that the tower lacks", () => {
  expect(() => configured(MEL, {}, { num_dmel_bins: 8 })).toThrow(
    "num_dmel_bins is 8, but this model's tower needs 16",
  );
  expect(() => configured(MEL, {}, { dmel_min_value: 3 })).toThrow("dmel_min_value must be less");
});

test("an image of any shape fits the engine's tokens, on a canvas of whole tokens", () => {
  const side = fc.integer({ min: 1, max: 9000 });
  const property = fc.property(side, side, fc.integer({ min: 1, max: 3000 }), (width, height, tokens) => {
    const image = { width, height };
    const fits = [
      [6, fitPadded(image, { ...PADDED, leastTokens: 16 }, tokens)],
      [5, fitTiles(image, { ...TILES, scale: 2 }, tokens)],
    ];
    if (Math.max(width / height, height / width) > 200) expect(() => fitStretched(image, STRETCHED, 9)).toThrow("Crop");
    else fits.push([6, fitStretched(image, { ...STRETCHED, leastPixels: 9000 }, tokens)]);
    for (const [unit, { content, canvas }] of fits) {
      expect(canvas.width * canvas.height).toBeLessThanOrEqual(tokens * unit ** 2);
      for (const key of ["width", "height"])
        expect(canvas[key] % unit === 0 && content[key] >= 1 && content[key] <= canvas[key]).toBe(true);
    }
  });
  fc.assert(property, { seed: 9, numRuns: 2000 });
});

test.each([STRETCHED, PADDED, TILES])("$kind scales down to the tokens that it is given", async (processor) => {
  const { layout, original } = await prepare(recorded("41x50.png"), processor, scratch, 20);
  expect({ layout, original }).toEqual({
    layout: [1, processor === STRETCHED ? 4 : 5, 4],
    original: { width: 41, height: 50 },
  });
});
