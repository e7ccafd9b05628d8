// Random FP8 and MXFP4 tensors, named and shaped as their publishers have them.
import type { Distribution, View } from "../family-table.ts";
import { isRecord } from "../files.ts";
import { product } from "../model/declarations.ts";
import type { Blocks } from "../model/published-formats.ts";
import type { RandomBytes } from "./random.ts";

export type PublishedFormat = "fp8" | "mxfp4";

export interface Tensor {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Values, or tiles. */
  readonly units: number;
  readonly unitBytes: number;
  make(random: RandomBytes, units: number): Uint8Array;
}

/** Makes the config describe weights in `format`, keeping its own FP8 settings where it has them. */
export function declareFormat(json: Record<string, unknown>, format: PublishedFormat | undefined): void {
  const sections = [json, ...Object.values(json).filter(isRecord)] as Record<string, unknown>[];
  const own = sections.map((section) => section.quantization_config).find(isRecord);
  for (const section of sections) {
    delete section.quantization_config;
    delete section.expert_dtype;
  }
  if (!format) return;
  const fp8 = own?.quant_method === "fp8" && own;
  if (format === "mxfp4" && !fp8) {
    json.quantization_config = { quant_method: "compressed-tensors", format: "mxfp4-pack-quantized" };
    return;
  }
  const { expert_dtype: _, ...settings } = fp8 || { quant_method: "fp8", fmt: "e4m3", weight_block_size: [128, 128] };
  json.quantization_config = format === "mxfp4" ? { ...settings, expert_dtype: "fp4" } : settings;
}

/** The spread of the random codes below. */
const CODE_SPREAD = { 4: 2.93, 8: 0.856 };

function randomCodes(random: RandomBytes, count: number, bits: 4 | 8): Uint8Array {
  if (bits === 4) return random.bytes(count);
  // Any sign and mantissa, with sizes from 1/8 to under 2.
  const words = random.words(Math.ceil(count / 4));
  for (let i = 0; i < words.length; i++) words[i] = ((words[i] as number) & 0x9f9f9f9f) | 0x20202020;
  return new Uint8Array(words.buffer, 0, count);
}

function randomScales(random: RandomBytes, count: number, scale: number, powers: boolean): Uint8Array {
  const picks = random.bytes(count);
  if (!powers) return new Uint8Array(Float32Array.from(picks, (pick) => scale * (0.5 + pick / 256)).buffer);
  const lower = 127 + Math.floor(Math.log2(scale));
  for (let i = 0; i < count; i++) picks[i] = lower + ((picks[i] as number) & 1);
  return picks;
}

/** The codes, then their scales. `packed` is the spelling of compressed-tensors. */
export function scaledTensors(
  { name, shape }: View,
  blocks: Blocks,
  { spread }: Distribution,
  packed: boolean,
): Tensor[] {
  const { bits, powers } = blocks;
  const cut = (rows: number, columns: number): number[] =>
    shape.map((size, axis) => Math.ceil(size / ([columns, rows][shape.length - 1 - axis] ?? 1)));
  const [codes, grid] = [cut(1, 8 / bits), cut(blocks.blockRows, blocks.group)];
  const dotted = powers && !packed && name.endsWith(".weight");
  return [
    {
      name: packed ? `${name}_packed` : name,
      dtype: bits === 8 ? "F8_E4M3" : packed ? "U8" : "I8",
      shape: codes,
      units: product(codes),
      unitBytes: 1,
      make: (random, units) => randomCodes(random, units, bits),
    },
    {
      name: dotted ? name.replace(/weight$/, "scale") : `${name}_scale${powers ? "" : "_inv"}`,
      dtype: packed ? "U8" : powers ? "F8_E8M0" : "F32",
      shape: grid,
      units: product(grid),
      unitBytes: powers ? 1 : 4,
      make: (random, units) => randomScales(random, units, spread / CODE_SPREAD[bits], powers),
    },
  ];
}
