/** The features that llama.cpp's system line, `CPU : AVX2 = 1 | FMA = 1 | …`, reports as on. */
export function enabledFeatures(systemInfo: string): string[] {
  return systemInfo.match(/\w+(?= = 1\b)/g) ?? [];
}

/** The size of the weights that llama.cpp rearranged for its interleaved kernels, from its loading log. */
export function repackedBytes(log: string): number {
  const mebibytes = /CPU_REPACK model buffer size = +([\d.]+) MiB/.exec(log)?.[1];
  return Math.round(Number(mebibytes ?? 0) * 2 ** 20);
}

/** Should several be loaded, it names them all. */
export function cpuLibrary(sharedObjects: string[]): string | null {
  return sharedObjects.flatMap((path) => /ggml-cpu-\w+(?=\.\w+$)/.exec(path) ?? []).join(" and ") || null;
}
