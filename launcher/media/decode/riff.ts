// The container of WebP and WAV files.

export interface Chunk {
  readonly type: string;
  /** As declared. A file that was cut short has less. */
  readonly size: number;
  readonly start: number;
  readonly body: Buffer;
}

export function findChunk(bytes: Buffer, types: readonly string[]): Chunk | undefined {
  const tags = types.map((type) => Buffer.from(type).readUInt32LE());
  for (let start = 20; start <= bytes.length; ) {
    const [type, size] = [types[tags.indexOf(bytes.readUInt32LE(start - 8))], bytes.readUInt32LE(start - 4)];
    if (type) return { type, size, start, body: bytes.subarray(start, start + size) };
    start += size + (size % 2) + 8;
  }
  return undefined;
}
