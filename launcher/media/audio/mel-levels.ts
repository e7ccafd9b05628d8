import { inSlices } from "../in-slices.ts";
import type { MelLevels } from "../processor.ts";
import { fourierTransform } from "./fourier.ts";

/** Of a bin's power, and of a band's magnitude. */
const FLOOR = 1e-10;

// Slaney's scale: linear up to 1000 Hz, which is 15 mels, and then 27 mels for each factor of 6.4.
const melsOf = (hertz: number): number =>
  hertz < 1000 ? (3 * hertz) / 200 : 15 + (27 * Math.log(hertz / 1000)) / Math.log(6.4);
const hertzOf = (mels: number): number => (mels < 15 ? (200 * mels) / 3 : 1000 * 6.4 ** ((mels - 15) / 27));

interface Band {
  readonly firstBin: number;
  readonly weights: Float64Array;
}

/** Triangles of equal area, evenly spaced in mels. */
function bandsOf({ rate, bands }: MelLevels, bins: number): Band[] {
  const corner = (index: number): number => hertzOf((index * melsOf(rate / 2)) / (bands + 1));
  const binHertz = Math.floor(rate / 2) / (bins - 1);
  return Array.from({ length: bands }, (_, band) => {
    const [low, peak, high] = [corner(band), corner(band + 1), corner(band + 2)];
    const firstBin = Math.ceil(low / binHertz);
    const weights = Float64Array.from({ length: Math.min(Math.ceil(high / binHertz), bins) - firstBin }, (_, bin) => {
      const hertz = (firstBin + bin) * binHertz;
      return (Math.min((hertz - low) / (peak - low), (high - hertz) / (high - peak)) * 2) / (high - low);
    });
    return { firstBin, weights };
  });
}

/** In samples. */
export function framingOf({ rate, hopSeconds, hopsPerWindow }: MelLevels): { hop: number; window: number } {
  return { hop: Math.round(hopSeconds * rate), window: Math.round(hopSeconds * hopsPerWindow * rate) };
}

/** [frames][bands]. A frame's window ends where its hop does, and there is silence around the sound. */
export async function melLevels(samples: Float32Array, processor: MelLevels): Promise<Float32Array> {
  const { levels, lowest, highest } = processor;
  const { hop, window } = framingOf(processor);
  const [frames, bins] = [Math.ceil(samples.length / hop), Math.floor(window / 2) + 1];
  const hann = Float64Array.from({ length: window }, (_, at) => 0.5 - 0.5 * Math.cos((2 * Math.PI * at) / window));
  const [transform, bands] = [fourierTransform(window), bandsOf(processor, bins)];
  const values = new Float32Array(frames * bands.length);
  await inSlices(frames, (frame) => {
    const start = (frame + 1) * hop - window;
    const { real, imaginary } = transform(hann.map((weight, at) => weight * (samples[start + at] ?? 0)));
    const magnitudes = real
      .subarray(0, bins)
      .map((part, bin) => Math.sqrt(Math.max(part ** 2 + (imaginary[bin] as number) ** 2, FLOOR)));
    bands.forEach(({ firstBin, weights }, band) => {
      const magnitude = weights.reduce((sum, weight, bin) => sum + weight * (magnitudes[firstBin + bin] as number), 0);
      const level = ((Math.log10(Math.max(magnitude, FLOOR)) - lowest) / (highest - lowest)) * (levels - 1);
      values[frame * bands.length + band] = Math.min(Math.max(Math.round(level), 0), levels - 1);
    });
  });
  return values;
}
