import { setImmediate } from "node:timers/promises";

const SLICE_MILLISECONDS = 10;

/** A long loop, during which a server goes on streaming its other replies. */
export async function inSlices(count: number, step: (index: number) => void): Promise<void> {
  for (let index = 0, since = performance.now(); index < count; index++) {
    step(index);
    if (performance.now() - since < SLICE_MILLISECONDS) continue;
    await setImmediate();
    since = performance.now();
  }
}
