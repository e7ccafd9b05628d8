// Gated feed-forwards whose gate and up rows alternate in one tensor, the gate's first.
import { defineBlock, expert, Int, type IntLike, option, type Tensor } from "../index.ts";
import { expertLayoutRole, stackOptions } from "./expert-layout.ts";
import { activationOption, type GatedTensors, gated } from "./gated-mlp.ts";
import { sublayerRole } from "./roles.ts";

export const interleavedNames = {
  /** The tensor of the gate and up rows. */
  gateUp: option.name,
  /** The tensor of the down matrix. */
  down: option.name,
};

/** The matrices of one feed-forward, or of number `index` in a stack of `count`. `label` tells those apart. */
export function interleaved(
  { gateUp, down, transposed = false }: { gateUp: string; down: string; transposed?: boolean },
  { width, inner }: { width: Int; inner: Int },
  stack?: { count: Int; index: IntLike; label?: string },
): GatedTensors {
  const [leading, index, label] = [stack ? [stack.count] : [], Int.of(stack?.index ?? 0), stack?.label ?? ""];
  const half = (part: string, offset: number): Tensor => ({
    name: gateUp,
    transposed,
    shape: [...leading, inner.times(2), width],
    rows: { label: part + label, first: index.times(2).times(inner).plus(offset), count: inner, step: 2 },
  });
  const rows = stack && { rows: { label: `down${label}`, first: index.times(width), count: width } };
  return [half("gate", 0), half("up", 1), { name: down, transposed, shape: [...leading, width, inner], ...rows }];
}

/** A dense one. */
export const interleavedMlp = defineBlock({
  name: "interleavedMlp",
  role: sublayerRole,
  options: { ...interleavedNames, inner: option.size, activation: activationOption },
  build(b, o, site) {
    gated(b, site, interleaved(o, { width: site.x.width, inner: o.inner }), o.activation);
  },
});

/** Two tensors for all of a layer's experts. */
export const interleavedExperts = defineBlock({
  name: "interleavedExperts",
  role: expertLayoutRole,
  options: stackOptions,
  build(b, names, { count, topK, ...sizes }) {
    return b.experts(count, topK, interleaved(names, sizes, { count, index: expert }));
  },
});
