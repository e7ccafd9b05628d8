import { createCipheriv, createHash } from "node:crypto";

/** Returns the next `length` bytes of a stream. */
export type RandomBytes = (length: number) => Buffer;

/** AES in counter mode: the same bytes on every machine, at gigabytes a second. */
export function seededBytes(seed: number): RandomBytes {
  const key = createHash("sha256").update(String(seed)).digest().subarray(0, 16);
  const cipher = createCipheriv("aes-128-ctr", key, Buffer.alloc(16));
  let zeros = Buffer.alloc(0);
  return (length) => {
    if (zeros.length < length) zeros = Buffer.alloc(length);
    return cipher.update(zeros.subarray(0, length));
  };
}

export function randomTokens(random: RandomBytes, count: number, vocabulary: number): Uint32Array {
  const bytes = random(4 * count);
  return Uint32Array.from({ length: count }, (_, index) => bytes.readUInt32LE(4 * index) % vocabulary);
}
