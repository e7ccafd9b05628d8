// How files become a tower's rows, as plain data. A descriptor picks a kind, and gives its publisher's defaults.

/** Red, green and blue. */
export type Channels = readonly [number, number, number];

/** A pixel's value is (byte / 255 - mean) / std. */
export interface Normalisation {
  readonly mean: Channels;
  readonly std: Channels;
}

/** Squares of `merge` by `merge` patches, each of which becomes a token. A row is [channel][frames][patch][patch]. */
export interface MergedPatches extends Normalisation {
  readonly patch: number;
  readonly merge: number;
  /** A still image is repeated this often. */
  readonly frames: number;
}

/** Each side is stretched to a whole number of tokens, with an area within the bounds. */
export interface StretchedPatches extends MergedPatches {
  readonly kind: "stretched-patches";
  readonly leastPixels: number;
  readonly mostPixels: number;
}

/** The image keeps its proportions, and is padded with black to a whole number of tokens. */
export interface PaddedPatches extends MergedPatches {
  readonly kind: "padded-patches";
  readonly leastTokens: number;
  readonly mostTokens: number;
}

/** What shows through transparent pixels: a chessboard of two greys, with `first` at the top left. */
export interface Backdrop {
  readonly square: number;
  readonly first: number;
  readonly second: number;
}

/** The image is never enlarged, and is padded with black to a whole number of tokens. */
export interface NativePatches extends MergedPatches {
  readonly kind: "native-patches";
  readonly mostPatches: number;
  /** Either side. */
  readonly mostPatchesAlong: number;
  /** Without one, alpha is dropped. */
  readonly backdrop: Backdrop | null;
  /** Whether alpha is kept until the image has been resized. */
  readonly flattensLast: boolean;
}

/**
 * The image is centred on grey, and its patches go line by line. A square may reach past the edge. The image also has
 * a token at either end, and one after each line of squares.
 */
export interface LetterboxedLines extends MergedPatches {
  readonly kind: "letterboxed-lines";
  readonly leastPixels: number;
  readonly mostTokens: number;
  /** An image whose width is this many times its height, or more, is squeezed. 0 squeezes none. */
  readonly widest: number;
}

/** Each patch is a token, and every line of them ends in some padding. A row is [frames][patch][patch][channel]. */
export interface Tiles extends Normalisation {
  readonly kind: "tiles";
  readonly patch: number;
  readonly frames: number;
  /** The image is first scaled by this, but not enlarged beyond `mostEnlargedEdge`. */
  readonly scale: number;
  readonly mostEnlargedEdge: number;
}

/** A row is a frame's `bands` log10 mel magnitudes, each as the index of the nearest of `levels` even steps. */
export interface MelLevels {
  readonly kind: "mel-levels";
  /** Samples a second. */
  readonly rate: number;
  readonly hopSeconds: number;
  readonly hopsPerWindow: number;
  readonly bands: number;
  readonly levels: number;
  readonly lowest: number;
  readonly highest: number;
}

export type Processor = StretchedPatches | PaddedPatches | NativePatches | LetterboxedLines | Tiles | MelLevels;

/** The statistics of CLIP's training images, which many towers keep. */
export const CLIP_COLOURS: Normalisation = {
  mean: [0.48145466, 0.4578275, 0.40821073],
  std: [0.26862954, 0.26130258, 0.27577711],
};

/** Values from -1 to 1. */
export const CENTRED_COLOURS: Normalisation = { mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5] };
