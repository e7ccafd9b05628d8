// Random tensors in the published formats and Colibrì's, with the values that they stand for, decoded from the formats'
// definitions alone.
import { RandomBytes } from "../../launcher/synth/random.ts";
import type { Tensor } from "../support/checkpoints.ts";

export interface Encoded {
  readonly stored: Tensor[];
  readonly decoded: Tensor;
}

export type Encoder = (tensor: Tensor) => Encoded;

interface Code {
  readonly bits: 4 | 8;
  /** Of random codes, roughly. */
  readonly spread: number;
  value(code: number): number;
  /** Which of a row's codes belongs to the column. */
  place?(column: number, columns: number): number;
}

function minifloat(code: number, exponentBits: number, mantissaBits: number): number {
  const exponent = (code >> mantissaBits) % 2 ** exponentBits;
  const fraction = (code % 2 ** mantissaBits) / 2 ** mantissaBits;
  const size = (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - (2 ** (exponentBits - 1) - 1));
  return code >> (exponentBits + mantissaBits) ? -size : size;
}

export const CODES = {
  e4m3: { bits: 8, spread: 100, value: (code) => minifloat(code, 4, 3) },
  e2m1: { bits: 4, spread: 3, value: (code) => minifloat(code, 2, 1) },
  int8: { bits: 8, spread: 74, value: (code) => (code << 24) >> 24 },
  offset: { bits: 4, spread: 5, value: (code) => code - 8 },
  signed: { bits: 4, spread: 5, value: (code) => (code << 28) >> 28 },
  planar: {
    bits: 4,
    spread: 5,
    value: (code) => code - 8,
    place: (column, columns) =>
      (column | 63) < columns ? (column & ~63) + 2 * (column % 32) + ((column >> 5) & 1) : column,
  },
} satisfies Record<string, Code>;

export const bytesOf = (values: { buffer: ArrayBuffer }) => new Uint8Array(values.buffer);
const size = (shape: readonly number[]) => shape.reduce((a, b) => a * b, 1);

/** The shape with its last two sizes counted in blocks. */
function inBlocks(shape: readonly number[], block: readonly [number, number]): number[] {
  return shape.map((length, axis) => Math.max(1, Math.ceil(length / (block[axis - shape.length + 2] ?? 1))));
}

function randomScales(random: RandomBytes, count: number, typical: number, dtype: string) {
  const picks = random.bytes(count);
  if (dtype === "U8" || dtype === "F8_E8M0") {
    const powers = picks.map((pick) => 126 + Math.round(Math.log2(typical)) + (pick % 3));
    return { data: powers, scales: Array.from(powers, (power) => 2 ** (power - 127)) };
  }
  const scales = Float32Array.from(picks, (pick) => typical * (0.5 + pick / 256));
  const words = new Uint32Array(scales.buffer);
  if (dtype === "F32") return { data: bytesOf(scales), scales };
  words.set(words.map((word) => word & 0xffff0000));
  return { data: bytesOf(Uint16Array.from(words, (word) => word >>> 16)), scales };
}

export interface Scheme {
  readonly code: Code;
  readonly dtype: string;
  readonly block: readonly [rows: number, columns: number];
  readonly scaleType: string;
  /** The names of the codes and of the scales. */
  names(name: string): readonly [string, string];
  readonly flat?: boolean;
}

/** Replaces a float32 tensor by random codes of about its size. */
export function encoder({ code, dtype, block, scaleType, names, flat }: Scheme): Encoder {
  return ({ name, shape, data }) => {
    const values = new Float32Array(data.slice().buffer);
    const spread = Math.sqrt(values.reduce((total, value) => total + value ** 2, 0) / values.length) || 0.01;
    const [columns, matrixRows] = [shape.at(-1) as number, shape.at(-2) ?? 1];
    const [packed, grid] = [inBlocks(shape, [1, 8 / code.bits]), inBlocks(shape, block)];
    const [rowBytes, groups, lines] = [packed.at(-1) as number, grid.at(-1) as number, grid.at(-2) ?? 1];
    const random = new RandomBytes(0, name);
    // 0x7f and 0xff are NaN in e4m3.
    const codes = random.bytes(size(packed)).map((byte) => (code === CODES.e4m3 && byte % 128 === 127 ? 0 : byte));
    const { scales, data: scaleData } = randomScales(random, size(grid), spread / code.spread, scaleType);
    const table = Array.from({ length: 2 ** code.bits }, (_, index) => code.value(index));
    for (let row = 0; row < values.length / columns; row++) {
      const line = Math.floor(row / matrixRows) * lines + Math.floor((row % matrixRows) / block[0]);
      for (let column = 0; column < columns; column++) {
        const bit = (code.place?.(column, columns) ?? column) * code.bits;
        const index = ((codes[row * rowBytes + (bit >> 3)] as number) >> (bit % 8)) % table.length;
        values[row * columns + column] =
          (table[index] as number) * (scales[line * groups + Math.floor(column / block[1])] as number);
      }
    }
    const [codesName, scalesName] = names(name);
    const counted =
      dtype === "F4" && columns % 2 === 0 ? { dtype, shape } : { dtype: dtype.replace("F4", "U8"), shape: packed };
    return {
      stored: [
        { name: codesName, ...counted, ...(flat && { shape: [codes.length] }), data: codes },
        { name: scalesName, dtype: scaleType, shape: flat ? [size(grid)] : grid, data: scaleData },
      ],
      decoded: { name, dtype: "F32", shape, data: bytesOf(values) },
    };
  };
}

const inverse = (name: string) => [name, `${name}_scale_inv`] as const;
const dotted = (name: string) =>
  [name, name.endsWith(".weight") ? name.replace(/weight$/, "scale") : `${name}_scale`] as const;
const fp8 = { code: CODES.e4m3, dtype: "F8_E4M3" };
const fp4 = { code: CODES.e2m1, block: [1, 32] } as const;

export const PUBLISHED = {
  "fp8 128x128 F32": encoder({ ...fp8, block: [128, 128], scaleType: "F32", names: inverse }),
  "fp8 128x128 BF16": encoder({ ...fp8, block: [128, 128], scaleType: "BF16", names: inverse }),
  "fp8 32x32 e8m0": encoder({ ...fp8, block: [32, 32], scaleType: "F8_E8M0", names: dotted }),
  "fp8 1x32 e8m0": encoder({ ...fp8, block: [1, 32], scaleType: "F8_E8M0", names: dotted }),
  "mxfp4 packed": encoder({
    ...fp4,
    dtype: "U8",
    scaleType: "U8",
    names: (name) => [`${name}_packed`, `${name}_scale`],
  }),
  "mxfp4 I8": encoder({ ...fp4, dtype: "I8", scaleType: "F8_E8M0", names: dotted }),
  "mxfp4 F4": encoder({ ...fp4, dtype: "F4", scaleType: "U8", names: (name) => [name, `${name}_scale`] }),
};

/** Colibrì's: flat, with `.qs`. Without a group, a scale covers a row. */
export function container(code: Code, group = Number.POSITIVE_INFINITY, rows = 1): Encoder {
  return encoder({
    code,
    dtype: "U8",
    block: [rows, group],
    scaleType: "F32",
    names: (name) => [name, `${name}.qs`],
    flat: true,
  });
}
