// A second reading of the layout that native/runtime/storage/matrix.h draws.
import type { Tensor } from "../support/checkpoints.ts";

const word = new DataView(new ArrayBuffer(4));

function floatOf(bits: number): number {
  word.setUint32(0, bits);
  return word.getFloat32(0);
}

function weightAt(tiles: DataView, tilesPerPanel: number, int4: boolean, row: number, matrixColumn: number): number {
  const width = int4 ? 128 : 64;
  const column = matrixColumn % width;
  const lane = ((row >> 4) * tilesPerPanel + Math.floor(matrixColumn / width)) * 1088 + (row % 16) * 4;
  const head = tiles.getUint32(lane, true);
  const byte = tiles.getUint8(lane + 64 * (1 + (column >> (int4 ? 3 : 2))) + (column % 4));
  if (!int4) return (byte - 128) * floatOf(column < 32 ? head << 16 : head & 0xffff0000);
  const code = column % 8 < 4 ? byte & 15 : byte >> 4;
  const multiplier = (head << (27 - 5 * (column >> 5))) >> 27;
  return (code - 7) * multiplier * floatOf((head >>> 20) << 19);
}

export interface Decoded {
  readonly name: string;
  readonly format: string;
  /** The error's norm over the original's. */
  readonly error: number;
}

/** Overwrites the float32 `originals` with the values that `converted` holds for them. */
export function decodeInto(originals: readonly Tensor[], converted: readonly Tensor[]): Decoded[] {
  return converted.flatMap(({ name, shape, data }) => {
    const match = /^(.*)#(\d+):(\d+):(\d+)x(\d+)\.(int[48])$/.exec(name);
    if (!match) return [];
    const [first, step, rows, columns] = match.slice(2, 6).map(Number) as [number, number, number, number];
    const values = new Float32Array((originals.find((tensor) => tensor.name === match[1]) as Tensor).data.buffer);
    const tiles = new DataView(data.buffer);
    let [noise, signal] = [0, 0];
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const at = (first + row * step) * columns + column;
        const weight = weightAt(tiles, shape[1] as number, match[6] === "int4", row, column);
        noise += (weight - (values[at] as number)) ** 2;
        signal += (values[at] as number) ** 2;
        values[at] = weight;
      }
    }
    return [{ name, format: match[6] as string, error: Math.sqrt(noise / signal) }];
  });
}
