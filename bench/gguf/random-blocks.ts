import type { RandomBytes } from "../random.ts";
import { TENSOR_TYPES, type TensorType } from "./container.ts";
import { float16Bits } from "./quantise.ts";

/** The rms of a uniformly random two's-complement integer. */
function codeRms(bits: number): number {
  return Math.sqrt((4 ** bits + 2) / 12);
}

/** Where a block keeps its float16 scale, and the rms of what that scale multiplies. */
const QUANTISED = {
  Q4_0: { scaleOffset: 0, unscaledRms: codeRms(4) },
  Q8_0: { scaleOffset: 0, unscaledRms: codeRms(8) },
  Q6_K: { scaleOffset: 208, unscaledRms: codeRms(6) * codeRms(8) },
} as const;

/** Blocks whose values have zero mean and the given rms. Any bytes are valid codes, so nothing is quantised. */
export function randomBlocks(random: RandomBytes, type: TensorType, blocks: number, rms: number): Buffer {
  const { blockBytes } = TENSOR_TYPES[type];
  const bytes = random(blocks * blockBytes);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (type === "F32") {
    const scale = rms / codeRms(32);
    for (let at = 0; at < bytes.length; at += blockBytes) view.setFloat32(at, view.getInt32(at, true) * scale, true);
    return bytes;
  }
  const { scaleOffset, unscaledRms } = QUANTISED[type];
  const magnitude = float16Bits(rms / unscaledRms);
  for (let at = scaleOffset; at < bytes.length; at += blockBytes) {
    // Codes average -0.5. The scale keeps its random sign, which cancels that.
    view.setUint16(at, (view.getUint16(at, true) & 0x8000) | magnitude, true);
  }
  return bytes;
}

export function repeated(value: number, count: number): Buffer {
  const one = Buffer.alloc(4);
  one.writeFloatLE(value);
  return Buffer.alloc(4 * count, one);
}
