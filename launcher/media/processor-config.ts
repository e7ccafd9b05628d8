// A checkpoint's own processor files, read as transformers reads them, over the descriptor's defaults.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { isRecord, readJsonObject } from "../files.ts";
import { LIMITS } from "../limits.ts";
import { JsonConfig } from "../model/config-reader.ts";
import { framingOf } from "./audio/mel-levels.ts";
import { PROCESSOR_FILES } from "./media.ts";
import type {
  Backdrop,
  Channels,
  MelLevels,
  MergedPatches,
  NativePatches,
  Normalisation,
  Processor,
  Tiles,
} from "./processor.ts";

/** Pillow's numbers for its filters. */
const RESAMPLE = { lanczos: "1", bicubic: "3" };
const MOST_WINDOW = 1 << 14;

/** The first of `sections` that the combined file has, or else the older file. Also the combined file's own keys. */
function openFiles(folder: string, sections: readonly string[]): { part: JsonConfig; whole: JsonConfig } {
  const [combinedPath, olderPath] = [join(folder, PROCESSOR_FILES.combined), join(folder, PROCESSOR_FILES.older)];
  const read = (path: string): Record<string, unknown> => (existsSync(path) ? readJsonObject(path) : {});
  const combined = read(combinedPath);
  const whole = new JsonConfig(combinedPath, combined);
  const section = sections.find((name) => whole.has(name));
  if (!section) return { part: new JsonConfig(olderPath, read(olderPath)), whole };
  if (!isRecord(combined[section])) throw new Refusal(`${combinedPath}: ${section} must be an object.`);
  const part = new JsonConfig(combinedPath, { [section]: combined[section] });
  part.enter(section);
  return { part, whole };
}

/** For what the tower's weights fix. */
function requireSame(json: JsonConfig, keys: string, expected: number): void {
  const { path, key, value = expected } = json.find(keys);
  if (value !== expected)
    throw new Refusal(`${path}: ${key} is ${JSON.stringify(value)}, but this model's tower needs ${expected}.`);
}

function channelsOf(json: JsonConfig, keys: string, absent: Channels, positive: boolean): Channels {
  const { path, key, value = absent } = json.find(keys);
  const one = positive ? z.number().positive() : z.number();
  const { data } = z.tuple([one, one, one]).safeParse(typeof value === "number" ? [value, value, value] : value);
  if (!data) throw new Refusal(`${path}: ${key} must be one or three ${positive ? "positive" : "finite"} numbers.`);
  return data;
}

/** Another factor than 1/255 is folded into the statistics. */
function coloursOf(json: JsonConfig, defaults: Normalisation): Normalisation {
  const gain = 255 * (json.flag("do_rescale", true) ? json.float("rescale_factor", true, 1 / 255) : 1);
  const folded = ([red, green, blue]: Channels): Channels => [red / gain, green / gain, blue / gain];
  const normalises = json.flag("do_normalize", true);
  return {
    mean: folded(normalises ? channelsOf(json, "image_mean", defaults.mean, false) : [0, 0, 0]),
    std: folded(normalises ? channelsOf(json, "image_std", defaults.std, true) : [1, 1, 1]),
  };
}

function mergedPatches<Kind extends MergedPatches>(json: JsonConfig, defaults: Kind): Kind {
  json.pin("do_resize", "true");
  json.pin("resample", RESAMPLE.bicubic);
  requireSame(json, "patch_size", defaults.patch);
  requireSame(json, "merge_size", defaults.merge);
  requireSame(json, "temporal_patch_size", defaults.frames);
  return { ...defaults, ...coloursOf(json, defaults) };
}

function backdropOf(json: JsonConfig, at: string): Backdrop | null {
  if (!json.has(at)) return null;
  const plain = [0, 255, 128][json.choice(`${at}.pattern`, "black|white|gray|chessboard")];
  if (plain !== undefined) return { square: 1, first: plain, second: plain };
  const square = json.int(`${at}.chessboard_square_size`, 1, LIMITS.dimension, 16);
  const white = json.int(`${at}.chessboard_white_value`, 0, 255, 255);
  const grey = json.int(`${at}.chessboard_gray_value`, 0, 255, 200);
  const startsWhite = json.flag(`${at}.chessboard_square_on_top_left`, true);
  return startsWhite ? { square, first: white, second: grey } : { square, first: grey, second: white };
}

function nativePatches(json: JsonConfig, defaults: NativePatches): NativePatches {
  if (!json.has("media_proc_cfg")) return defaults;
  json.enter("media_proc_cfg");
  json.pin("fixed_output_tokens", "");
  requireSame(json, "patch_size", defaults.patch);
  requireSame(json, "merge_kernel_size", defaults.merge);
  return {
    ...defaults,
    ...coloursOf(json, defaults),
    mostPatches: json.int("in_patch_limit", 1, Number.MAX_SAFE_INTEGER, defaults.mostPatches),
    mostPatchesAlong: json.int("patch_limit_on_one_side", 1, LIMITS.dimension, defaults.mostPatchesAlong),
    backdrop: backdropOf(json, "transparent_bg_config"),
    flattensLast: json.choice("transparent_bg_fill_stage", "before_resize|after_resize") === 1,
  };
}

function tiles(json: JsonConfig, defaults: Tiles): Tiles {
  json.pin("do_resize", "true");
  json.pin("resample", RESAMPLE.lanczos);
  requireSame(json, "size.height|size", defaults.patch);
  requireSame(json, "size.width|size", defaults.patch);
  const [scale, edge] = ["rescale_image_frac", "rescale_image_max_upscaled_long_edge"];
  return {
    ...defaults,
    ...coloursOf(json, defaults),
    scale: json.isNull(scale) ? 1 : json.float(scale, true, defaults.scale),
    mostEnlargedEdge: json.isNull(edge)
      ? LIMITS.dimension
      : json.int(edge, 1, LIMITS.dimension, defaults.mostEnlargedEdge),
  };
}

function melLevels(json: JsonConfig, whole: JsonConfig, defaults: MelLevels): MelLevels {
  requireSame(json, "feature_size", defaults.bands);
  requireSame(whole, "num_dmel_bins", defaults.levels);
  const processor = {
    ...defaults,
    rate: json.int("sampling_rate", 1000, 192_000, defaults.rate),
    hopSeconds: json.float("audio_token_duration_s", true, defaults.hopSeconds),
    hopsPerWindow: json.float("window_size_multiplier", true, defaults.hopsPerWindow),
    lowest: whole.float("dmel_min_value", false, defaults.lowest),
    highest: whole.float("dmel_max_value", false, defaults.highest),
  };
  const { hop, window } = framingOf(processor);
  if (hop < 2 || window < hop || window > MOST_WINDOW)
    throw new Refusal(
      `${json.path}: a hop has ${hop} samples and a window ${window}, but both must have from 2 to ${MOST_WINDOW}, and the window no fewer.`,
    );
  if (processor.lowest >= processor.highest)
    throw new Refusal(`${whole.path}: dmel_min_value must be less than dmel_max_value.`);
  json.pin("n_fft", String(window));
  return processor;
}

export function configuredProcessor(defaults: Processor, folder: string): Processor {
  // Its reference reads config.json alone.
  if (defaults.kind === "letterboxed-lines") return defaults;
  const sections = defaults.kind === "mel-levels" ? ["feature_extractor", "audio_processor"] : ["image_processor"];
  const { part: json, whole } = openFiles(folder, sections);
  const bound = (keys: string, absent: number): number => json.int(keys, 1, Number.MAX_SAFE_INTEGER, absent);
  switch (defaults.kind) {
    case "stretched-patches":
      return {
        ...mergedPatches(json, defaults),
        leastPixels: bound("min_pixels|size.shortest_edge|size.min_pixels", defaults.leastPixels),
        mostPixels: bound("max_pixels|size.longest_edge|size.max_pixels", defaults.mostPixels),
      };
    case "padded-patches":
      json.pin("patch_expand_factor", "1");
      return {
        ...mergedPatches(json, defaults),
        leastTokens: bound("min_image_tokens", defaults.leastTokens),
        mostTokens: bound("max_image_tokens", defaults.mostTokens),
      };
    case "native-patches":
      return nativePatches(json, defaults);
    case "tiles":
      return tiles(json, defaults);
    case "mel-levels":
      return melLevels(json, whole, defaults);
  }
}
