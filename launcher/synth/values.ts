// Random weights, made directly in their stored form.
import type { Distribution } from "../family-table.ts";
import { LAYOUT } from "../limits.ts";
import type { FloatFormat, Quant } from "../model/formats.ts";
import { RandomBytes } from "./random.ts";

const LEVELS = 4096;

/** A bell curve with mean 0 and spread 1: sums of 12 uniform bytes, each beside its mirror image. */
function bellCurve(): Float64Array {
  const bytes = new RandomBytes(0, "levels").bytes((12 * LEVELS) / 2);
  return Float64Array.from({ length: LEVELS }, (_, level) => {
    const total = bytes.subarray(12 * (level >> 1), 12 * (level >> 1) + 12).reduce((a, b) => a + b, 0);
    return ((level % 2 ? 1 : -1) * (total - 6 * 255)) / 256;
  });
}

function floatBits(value: number): number {
  return new Uint32Array(Float32Array.of(value).buffer)[0] as number;
}

function halfBits(value: number): number {
  const exponent = Math.max(-14, ((floatBits(value) >>> 23) & 255) - 127);
  return (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + Math.round(Math.abs(value) * 2 ** (10 - exponent));
}

const ENCODERS: Record<FloatFormat, (value: number) => number> = {
  f32: floatBits,
  f16: halfBits,
  bf16: (value) => (floatBits(value) + 0x8000) >>> 16,
};

const tables = new Map<string, Uint32Array>();
let curve: Float64Array | undefined;

export function randomFloats(
  random: RandomBytes,
  count: number,
  format: FloatFormat,
  { mean, spread }: Distribution,
): Uint8Array {
  const key = `${format} ${mean} ${spread}`;
  curve ??= bellCurve();
  const table = tables.get(key) ?? Uint32Array.from(curve, (level) => ENCODERS[format](mean + spread * level));
  tables.set(key, table);
  const picks = new Uint16Array(random.bytes(2 * count).buffer);
  const values = format === "f32" ? new Uint32Array(count) : picks;
  for (let i = 0; i < count; i++) values[i] = table[(picks[i] as number) % LEVELS] as number;
  return new Uint8Array(values.buffer);
}

/** The spread of uniformly random codes, and of int4 codes times their random multipliers. */
const CODE_SPREAD = { int8: 73.9, int4: 4.64 * 9.25 };

/** Tiles of random codes under one scale. native/runtime/storage/matrix.h draws the layout. */
export function randomTiles(random: RandomBytes, count: number, format: Quant, { spread }: Distribution): Uint8Array {
  const tileWords = LAYOUT.tileBytes / 4;
  const words = random.words(count * tileWords);
  const scale = floatBits(spread / CODE_SPREAD[format]);
  for (let tile = 0; tile < words.length; tile += tileWords) {
    for (let head = tile; head < tile + LAYOUT.panelRows; head++) {
      words[head] =
        format === "int4"
          ? ((scale << 1) & 0xfff00000) | ((words[head] as number) & 0xfffff)
          : (scale & 0xffff0000) | (scale >>> 16);
    }
  }
  return new Uint8Array(words.buffer);
}

export function randomIntegers(random: RandomBytes, count: number, below: number): Uint8Array {
  const words = new BigUint64Array(random.bytes(8 * count).buffer);
  return new Uint8Array(words.map((word) => word % BigInt(below)).buffer);
}
