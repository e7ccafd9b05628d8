export interface Spectrum {
  readonly real: Float64Array;
  readonly imaginary: Float64Array;
}

function leastFactor(count: number): number {
  for (let factor = 2; factor * factor <= count; factor++) if (count % factor === 0) return factor;
  return count;
}

/** The discrete Fourier transform of any `size`, by Cooley and Tukey's splitting. Each call overwrites the last answer. */
export function fourierTransform(size: number): (samples: Float64Array) => Spectrum {
  const cosines = Float64Array.from({ length: size }, (_, at) => Math.cos((2 * Math.PI * at) / size));
  const sines = Float64Array.from({ length: size }, (_, at) => -Math.sin((2 * Math.PI * at) / size));
  const spectrum = (): Spectrum => ({ real: new Float64Array(size), imaginary: new Float64Array(size) });

  /** Transforms every `stride`th sample from `first` on, into `out` from `at` on. Its parts go through `spare`. */
  function split(
    samples: Float64Array,
    first: number,
    stride: number,
    at: number,
    out: Spectrum,
    spare: Spectrum,
  ): void {
    const count = size / stride;
    if (count === 1) {
      out.real[at] = samples[first] as number;
      out.imaginary[at] = 0;
      return;
    }
    const parts = leastFactor(count);
    const length = count / parts;
    for (let part = 0; part < parts; part++)
      split(samples, first + part * stride, stride * parts, at + part * length, spare, out);
    for (let bin = 0; bin < count; bin++) {
      let real = 0;
      let imaginary = 0;
      for (let part = 0, source = at + (bin % length); part < parts; part++, source += length) {
        const turn = ((part * bin) % count) * stride;
        const cosine = cosines[turn] as number;
        const sine = sines[turn] as number;
        real += cosine * (spare.real[source] as number) - sine * (spare.imaginary[source] as number);
        imaginary += sine * (spare.real[source] as number) + cosine * (spare.imaginary[source] as number);
      }
      out.real[at + bin] = real;
      out.imaginary[at + bin] = imaginary;
    }
  }

  const [answer, scratch] = [spectrum(), spectrum()];
  return (samples) => {
    split(samples, 0, 1, 0, answer, scratch);
    return answer;
  };
}
