import { closeSync, openSync, readSync, statSync } from "node:fs";

export const PIECE_BYTES = 4 << 20;
const SAMPLES = 32;
const SAMPLE_BYTES = 4096;

export function withFile<Result>(path: string, flags: string | number, use: (file: number) => Result): Result {
  const file = openSync(path, flags);
  try {
    return use(file);
  } finally {
    closeSync(file);
  }
}

/** As much of the range as the file has, at the start of `buffer`. */
export function readRange(file: number, buffer: Buffer, offset: number, bytes = buffer.length): Buffer {
  let done = 0;
  for (let got = 1; got > 0 && done < bytes; done += got)
    got = readSync(file, buffer, done, bytes - done, offset + done);
  return buffer.subarray(0, done);
}

type Range = readonly [offset: number, bytes: number];

function wholly(size: number): Range[] {
  return Array.from({ length: Math.ceil(size / PIECE_BYTES) }, (_, index) => [index * PIECE_BYTES, PIECE_BYTES]);
}

function sampled(size: number): Range[] {
  const end = (index: number): number => Math.floor((size * (index + 1)) / SAMPLES);
  const samples = Array.from(
    { length: SAMPLES },
    (_, index): Range => [Math.max(0, end(index) - SAMPLE_BYTES), SAMPLE_BYTES],
  );
  return [[0, PIECE_BYTES], ...samples];
}

/** How the copy differs from its source, if it does. */
export function difference(
  source: string,
  copy: string,
  extent: "whole" | "sampled",
  onRead: (bytes: number) => void = () => {},
): string | undefined {
  const [{ size }, found] = [statSync(source), statSync(copy)];
  if (!found.isFile()) return "is not a file";
  if (found.size !== size) return `has ${found.size} bytes instead of ${size}`;
  const buffers = [Buffer.allocUnsafe(PIECE_BYTES), Buffer.allocUnsafe(PIECE_BYTES)] as const;
  return withFile(source, "r", (sourceFile) =>
    withFile(copy, "r", (copyFile) => {
      for (const [offset, bytes] of (extent === "whole" ? wholly : sampled)(size)) {
        const expected = readRange(sourceFile, buffers[0], offset, bytes);
        const actual = readRange(copyFile, buffers[1], offset, bytes);
        if (!expected.equals(actual))
          return `differs at byte ${offset + expected.findIndex((byte, at) => byte !== actual[at])}`;
        onRead(expected.length);
      }
      return undefined;
    }),
  );
}
