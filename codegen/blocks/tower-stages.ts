// The small stages that patch embeddings, mergers and projectors are made of.
import { z } from "zod";
import { defineBlock, kernel, option } from "../index.ts";
import { activate } from "./gelu-mlp.ts";
import { project } from "./linear.ts";
import { normRole, sublayerRole } from "./roles.ts";
import { stageRole } from "./staged-tower.ts";
import { mergedRows } from "./tower-ends.ts";

const byChannelKernel = kernel("coli_by_channel", "tower/patches.h", {
  out: "floats",
  in: "floats",
  patches: "int",
  channels: "int",
});

/** A linear layer, or a convolution whose filter covers exactly a row. */
export const projection = defineBlock({
  name: "projection",
  role: stageRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** Values in a row afterwards. */
    outputs: option.size,
    /** The shape of a convolution's filter: its channels, then its two or three extents. */
    filter: z.array(option.size).min(3).max(4).optional(),
    /** It has a bias. */
    bias: option.bool.prefault(true),
  },
  build(b, { at, outputs, filter, bias: hasBias }, { x }) {
    const weight = { name: `${at}.weight`, shape: [outputs, ...(filter ?? [x.width])] };
    const matrix = b.matrix(weight, { precision: "at-least-int8" });
    b.require(matrix.columns.eq(x.width), `a filter of ${at} must cover a row of`, x.width);
    const bias = b.vectorIf(hasBias, { name: `${at}.bias`, shape: [outputs] }, { spread: 0.2 });
    const out = b.scratch("projected", outputs);
    project(b, x, [out, { matrix, bias }]);
    return { x: out };
  },
});

/** Normalises each row. */
export const normed = defineBlock({
  name: "normed",
  role: stageRole,
  options: {
    /** The norm's module. */
    at: option.name,
    /** Its kind. */
    norm: normRole.option,
  },
  build(b, { at, norm }, { x }) {
    norm.build(b, { name: at, out: x, x });
    return { x };
  },
});

/** GELU, on each value. */
export const gelu = defineBlock({
  name: "gelu",
  role: stageRole,
  options: {
    /** Its approximation by tanh. */
    tanh: option.bool.prefault(false),
  },
  build(b, { tanh }, { x }) {
    activate(b, x, tanh);
    return { x };
  },
});

/** Sends each row through a feed-forward, with no residual. */
export const through = defineBlock({
  name: "through",
  role: stageRole,
  options: {
    /** Such as `geluMlp` or `gatedMlp`. */
    sublayer: sublayerRole.option,
    /** Values in a row afterwards; by default as before. */
    outputs: option.size.optional(),
  },
  build(b, { sublayer, outputs }, { x }) {
    const out = b.scratch("projected", outputs ?? x.width);
    sublayer.build(b, { out, x });
    return { x: out };
  },
});

/** Joins each square of patches into one row. The processor must send the patches square by square. */
export const mergeSquares = defineBlock({
  name: "mergeSquares",
  role: stageRole,
  options: {
    /** Of a square, in patches. */
    side: option.size,
    /** The row goes channel by channel, as a convolution's filter does, rather than patch by patch. */
    byChannel: z.boolean().default(false),
  },
  build(b, { side, byChannel }, { x }) {
    const merged = side.times(side);
    const joined = mergedRows(b, x, merged);
    if (!byChannel) return { x: joined, merged };
    const out = b.scratch("byChannel", joined.width);
    b.call(byChannelKernel, { out, in: joined, patches: merged, channels: x.width });
    return { x: out, merged };
  },
});
