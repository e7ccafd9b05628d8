import { type Builder, kernel, listOf, type Rows, struct } from "../index.ts";

const keepOutputsKernel = kernel("coli_keep_outputs", "residual/embed.h", {
  carried: listOf(struct("ColiCarried", { x: "floats", width: "int" })),
});

/** Narrows the batch, and these rows with it, to the tokens that want logits. */
export function keepOutputs(b: Builder, carried: readonly Rows[]): void {
  b.call(keepOutputsKernel, { carried: carried.map((x) => ({ x, width: x.width })) });
}
