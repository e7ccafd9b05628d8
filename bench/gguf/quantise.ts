// The blocks that llama-quantize makes without an importance matrix. Each step rounds to float32, as it does there.
import { TENSOR_TYPES } from "./container.ts";

export type BlockType = "Q8_0" | "Q4_0";

const BLOCK = 32;
const SCALE_BYTES = 2;
const { fround } = Math;

/** A block is a float16 scale and then its codes. */
export function quantise(type: BlockType, values: Float32Array): Buffer {
  const { blockBytes } = TENSOR_TYPES[type];
  const bytes = Buffer.alloc((values.length / BLOCK) * blockBytes);
  for (let first = 0, at = 0; first < values.length; first += BLOCK, at += blockBytes) {
    const peak = extreme(values, first);
    const scale = fround(type === "Q8_0" ? Math.abs(peak) / 127 : peak / -8);
    const inverse = scale === 0 ? 0 : fround(1 / scale);
    bytes.writeUInt16LE(float16Bits(scale), at);
    for (let i = 0; i < blockBytes - SCALE_BYTES; i++) {
      const level = fround((values[first + i] as number) * inverse);
      bytes[at + SCALE_BYTES + i] =
        type === "Q8_0"
          ? Math.trunc(level + 0.5 * Math.sign(level))
          : nibble(level) | (nibble(fround((values[first + i + BLOCK / 2] as number) * inverse)) << 4);
    }
  }
  return bytes;
}

function nibble(level: number): number {
  return Math.min(15, Math.trunc(fround(level + 8.5)));
}

/** The block's first value of the largest size, with its sign. */
function extreme(values: Float32Array, first: number): number {
  let found = 0;
  for (let at = first; at < first + BLOCK; at++) {
    if (Math.abs(values[at] as number) > Math.abs(found)) found = values[at] as number;
  }
  return found;
}

/** The nearest float16 to a value within its range. Ties go to the even one. */
export function float16Bits(value: number): number {
  const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), -14);
  const significand = Math.abs(value) * 2 ** (10 - exponent);
  const nearest = significand % 1 === 0.5 ? 2 * Math.round(significand / 2) : Math.round(significand);
  // The significand's leading one carries into the exponent field; a subnormal has none.
  return (value < 0 || Object.is(value, -0) ? 0x8000 : 0) + ((exponent + 14) << 10) + nearest;
}
