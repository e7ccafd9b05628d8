import { damaged, FileFault } from "./faults.ts";
import { formatOf } from "./formats.ts";
import { findChunk } from "./riff.ts";
import { decodeInThread } from "./thread.ts";

const RATES = { least: 1000, most: 384_000 };
const MOST_CHANNELS = 32;
/** Of all channels together. */
const MOST_SAMPLES = 2 ** 27;
/** A recorder that writes to a pipe can't know the size, and declares 0 or one of about 2 or 4 GiB. */
const LEAST_OPEN_SIZE = 0x7fff0000;

const INTEGER = 1;
const EXTENSIBLE = 0xfffe;
const ADPCM_BITS = 4;
/** By encoding: integers, Microsoft ADPCM, floats, A-law and µ-law. The decoder's IMA ADPCM drifts from libsndfile's. */
const BITS: Readonly<Record<number, readonly number[]>> = {
  [INTEGER]: [8, 16, 24, 32],
  2: [ADPCM_BITS],
  3: [32, 64],
  6: [8],
  7: [8],
};

/** A WAV file that is not yet decoded. */
export interface Recording {
  /** Samples a second. */
  readonly rate: number;
  /** Samples of one channel. */
  readonly length: number;
  /** The mean of its channels, with full scale at 1. */
  decode(): Promise<Float32Array>;
}

function chunkHead(type: string, size: number): Buffer {
  const head = Buffer.from(type.padEnd(8));
  head.writeUInt32LE(size, 4);
  return head;
}

/** The decoder misses the padding of chunks with an odd size, so it gets only the two that matter. */
function plainFile(format: Buffer, data: Buffer): Buffer {
  const size = 20 + format.length + data.length;
  const [riff, fmt] = [chunkHead("RIFF", size), chunkHead("fmt ", format.length)];
  return Buffer.concat([riff, Buffer.from("WAVE"), fmt, format, chunkHead("data", data.length), data]);
}

/** `positiveGain` scales the samples above 0. */
function mixDown(channels: readonly Float32Array[], length: number, positiveGain: number): Float32Array {
  const mono = new Float32Array(length);
  for (let at = 0; at < length; at++) {
    let sum = 0;
    for (const channel of channels) {
      const sample = channel[at] as number;
      sum += sample > 0 ? sample * positiveGain : sample;
    }
    if (!Number.isFinite(sum)) throw damaged("WAV", "it has samples that are not finite numbers");
    mono[at] = sum / channels.length;
  }
  return mono;
}

export function openRecording(bytes: Buffer): Recording {
  formatOf(bytes, "audio");
  const [format, chunk] = [findChunk(bytes, ["fmt "])?.body, findChunk(bytes, ["data"])];
  if (!format || format.length < 16 || !chunk) throw damaged("WAV", "its header is incomplete");
  const isOpenEnded = chunk.size === 0 || chunk.size >= LEAST_OPEN_SIZE;
  if (!isOpenEnded && chunk.body.length < chunk.size) throw damaged("WAV", "it is cut short");
  const data = isOpenEnded ? bytes.subarray(chunk.start) : chunk.body;

  const field = (at: number): number => (at + 2 <= format.length ? format.readUInt16LE(at) : 0);
  const encoding = field(field(0) === EXTENSIBLE ? 24 : 0);
  const [channels, rate, blockBytes, bits] = [field(2), format.readUInt32LE(4), field(12), field(14)];
  if (!BITS[encoding]?.includes(bits))
    throw new FileFault(`The WAV file has encoding ${encoding} with ${bits} bits. Save it as 16-bit PCM.`);
  if (rate < RATES.least || rate > RATES.most)
    throw new FileFault(`The sound has ${rate} samples a second, but must have from ${RATES.least} to ${RATES.most}.`);
  if (channels < 1 || channels > MOST_CHANNELS)
    throw new FileFault(`The sound has ${channels} channels, but must have from 1 to ${MOST_CHANNELS}.`);
  const room = (8 * blockBytes) / (bits * channels);
  const perBlock = bits === ADPCM_BITS ? field(18) : 1;
  if (bits === ADPCM_BITS ? perBlock < 1 || perBlock > room : room !== 1)
    throw damaged("WAV", "the size of its blocks doesn't fit their samples");
  const length = Math.floor(data.length / blockBytes) * perBlock;
  if (length === 0) throw new FileFault("The sound has no samples.");

  const decode = async (): Promise<Float32Array> => {
    if (length * channels > MOST_SAMPLES)
      throw new FileFault(`The sound has ${length * channels} samples, and the limit is ${MOST_SAMPLES}. Shorten it.`);
    const decoded = await decodeInThread("WAV", plainFile(format, data));
    if (decoded.channels[0]?.length !== length) throw damaged("WAV", "its samples can't be decoded");
    // The decoder divides positive integers by 2^(bits-1) - 1. libsndfile divides all by 2^(bits-1).
    return mixDown(decoded.channels, length, encoding === INTEGER ? 1 - 2 ** (1 - bits) : 1);
  };
  return { rate, length, decode };
}
