// Changes a sound's rate with a windowed sinc.
import { inSlices } from "../in-slices.ts";

/** To each side, in samples of the lower rate. */
const REACH = 96;
/** Of the lower rate's highest frequency. With that reach, the band from 0.915 to 1 is the transition. */
const CUTOFF = 0.957;
/** New samples between two looks at the clock. */
const BATCH = 512;

const greatestDivisor = (a: number, b: number): number => (b === 0 ? a : greatestDivisor(b, a % b));

/** A low-pass under the four-term Blackman-Harris window. */
function response(distance: number): number {
  if (Math.abs(distance) >= REACH) return 0;
  const [angle, turn] = [Math.PI * CUTOFF * distance, (Math.PI * distance) / REACH];
  const window = 0.35875 + 0.48829 * Math.cos(turn) + 0.14128 * Math.cos(2 * turn) + 0.01168 * Math.cos(3 * turn);
  return CUTOFF * (angle === 0 ? 1 : Math.sin(angle) / angle) * window;
}

export function resampledLength(length: number, from: number, to: number): number {
  return Math.ceil((length * to) / from);
}

export async function resample(samples: Float32Array, from: number, to: number): Promise<Float32Array> {
  if (from === to) return samples;
  const resampled = new Float32Array(resampledLength(samples.length, from, to));
  const squeeze = Math.min(1, to / from);
  const reach = Math.ceil(REACH / squeeze);
  // New samples that are `period` apart lie alike between the old ones, and share their weights.
  const period = Math.min(to / greatestDivisor(from, to), resampled.length);
  const batches = Math.ceil(resampled.length / period / BATCH);
  const weights = new Float64Array(2 * reach + 1);
  await inSlices(period * batches, (job) => {
    const [phase, batch] = [Math.floor(job / batches), job % batches];
    const offset = ((phase * from) % to) / to;
    if (batch === 0) weights.set(weights.map((_, tap) => squeeze * response(squeeze * (tap - reach - offset))));
    const end = Math.min(resampled.length, (batch + 1) * BATCH * period);
    for (let at = batch * BATCH * period + phase; at < end; at += period) {
      const first = Math.floor((at * from) / to) - reach;
      const taps = Math.min(weights.length, samples.length - first);
      let sum = 0;
      for (let tap = Math.max(0, -first); tap < taps; tap++)
        sum += (weights[tap] as number) * (samples[first + tap] as number);
      resampled[at] = sum;
    }
  });
  return resampled;
}
