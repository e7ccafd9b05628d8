// Images and audio on their way to a model: a file is prepared for a tower, and placed in a prompt.

/** In the order of ColiModality. */
export const MODALITIES = ["image", "audio"] as const;
export type Modality = (typeof MODALITIES)[number];

export interface MediaFile {
  readonly modality: Modality;
  /** For errors: a path, or the field of a request. */
  readonly name: string;
  readonly bytes: Uint8Array;
}

/** Time, height and width. Audio has only time. */
export type Grid = readonly [number, number, number];

export const cells = ([time, height, width]: Grid): number => time * height * width;

/** What a tower reads. */
export interface Prepared {
  readonly modality: Modality;
  /** Of the tower's input rows: patches, or frames. */
  readonly grid: Grid;
  /** Of its output rows, each of which takes a token's place in the prompt. */
  readonly layout: Grid;
  /** [cells(grid)][the tower's input width], in the reference processor's order. */
  readonly values: Float32Array;
  /** Of an image, upright and before it was resized. Some chat templates spell it. */
  readonly original?: { readonly width: number; readonly height: number } | undefined;
}

export interface Placed extends Prepared {
  /** Of its first token in the prompt. */
  readonly position: number;
}

/** Where a checkpoint may say how its media are prepared. */
export const PROCESSOR_FILES = { combined: "processor_config.json", older: "preprocessor_config.json" } as const;
