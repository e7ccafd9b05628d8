// How many bytes a weight takes: the twin of native/runtime/storage/matrix.h.
import { LAYOUT } from "../limits.ts";
import { product, type Weight } from "./declarations.ts";

export type Quant = "int4" | "int8";
export type FloatFormat = "f32" | "f16" | "bf16";
export type Format = FloatFormat | Quant;

/** Published codes, kept as they are. `scaleBytes` is for all the weight's rows, each of which has its own scales. */
export interface Scaled {
  readonly bits: 4 | 8;
  readonly scaleBytes: number;
  /** Shares its tensor with 4-bit codes, so that --quant leaves it alone. */
  readonly fixed?: boolean;
}

export function isQuant(format: Format | Scaled): format is Quant {
  return format === "int4" || format === "int8";
}

/** What `quant` makes of a weight, if anything. */
export function quantised({ precision }: Weight, quant: Quant | undefined): Quant | undefined {
  if (!quant || precision === "as-stored" || precision === "floats") return undefined;
  return precision === "at-least-int8" ? "int8" : quant;
}

export function tiledShape({ rows, columns }: Weight, format: Quant): number[] {
  const tileColumns = format === "int4" ? LAYOUT.int4TileColumns : LAYOUT.int8TileColumns;
  return [Math.ceil(rows / LAYOUT.panelRows), Math.ceil(columns / tileColumns), LAYOUT.tileBytes];
}

export function floatBytes(format: FloatFormat): number {
  return format === "f32" ? 4 : 2;
}

/** What `quant` makes of published codes. */
export function residentScaled(weight: Weight, stored: Scaled, quant: Quant | undefined): Format | Scaled {
  return quantised(weight, quant) === "int4" && stored.bits === 8 && !stored.fixed ? "int4" : stored;
}

export function weightBytes(weight: Weight, format: Format | Scaled): number {
  if (typeof format === "object")
    return weight.rows * Math.ceil(weight.columns / 32) * 4 * format.bits + format.scaleBytes;
  return isQuant(format) ? product(tiledShape(weight, format)) : weight.rows * weight.columns * floatBytes(format);
}

/** What a converted model calls the weight. */
export function convertedName({ view, rows, columns }: Weight, format: Quant): string {
  return `${view.name}#${view.rows?.[0] ?? 0}:${view.rows?.[2] ?? 1}:${rows}x${columns}.${format}`;
}
