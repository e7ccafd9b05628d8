export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Raster extends Size {
  /** [height][width][red, green, blue, alpha]. Colours are not multiplied by alpha. */
  readonly data: Uint8ClampedArray;
}

export function blank({ width, height }: Size): Raster {
  return { width, height, data: new Uint8ClampedArray(4 * width * height) };
}

/** The same memory, with one element for a pixel. */
export function pixelWords({ data }: Raster): Uint32Array {
  return new Uint32Array(data.buffer, data.byteOffset, data.length / 4);
}
