import { readFileSync } from "node:fs";
import { Refusal } from "../../launcher/errors.ts";

/** Gives a tensor's values, and refuses another shape. */
export type TensorReader = (name: string, shape: readonly number[]) => Float32Array;

/** Holds the whole file in memory, so it is for small models. */
export function openSafetensors(path: string): TensorReader {
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const header = JSON.parse(file.toString("utf8", 8, start));
  return (name, shape) => {
    const { dtype, shape: stored, data_offsets: range } = header[name] ?? {};
    if (!["BF16", "F32"].includes(dtype) || String(stored) !== String(shape) || start + range[1] > file.length) {
      throw new Refusal(`${path} has no ${name} of shape [${shape}] in BF16 or F32. Use the model as it is published.`);
    }
    const { buffer } = new Uint8Array(file.subarray(start + range[0], start + range[1]));
    if (dtype === "F32") return new Float32Array(buffer);
    const bits = new Uint32Array(new Uint16Array(buffer));
    for (let at = 0; at < bits.length; at++) bits[at] = (bits[at] as number) << 16;
    return new Float32Array(bits.buffer);
  };
}
