// Where a checkpoint keeps an expert's three matrices.
import { z } from "zod";
import { defineBlock, defineRole, expert, type Handle, type Int, option } from "../index.ts";
import { gatedNames } from "./gated-mlp.ts";

export const expertLayoutRole = defineRole<{ count: Int; topK: Int; width: Int; inner: Int }, Handle<"experts">>()(
  "expert layout",
);

export const stackOptions = {
  /** The tensor of every expert's gate and up rows. */
  gateUp: option.name,
  /** The tensor of their down matrices. */
  down: option.name,
  /** Each matrix is stored as [inputs, outputs]. Streaming these is slow until the model is converted. */
  transposed: z.boolean().default(false),
};

/** Three tensors for each expert. */
export const separateExperts = defineBlock({
  name: "separateExperts",
  role: expertLayoutRole,
  options: {
    /** The list of the experts' modules. */
    at: option.name.default("experts"),
    /** An expert's modules: gate, up and down. */
    names: gatedNames,
  },
  build(b, { at, names: [gate, up, down] }, { count, topK, width, inner }) {
    return b.experts(count, topK, [
      { name: `${at}.{expert}.${gate}.weight`, shape: [inner, width] },
      { name: `${at}.{expert}.${up}.weight`, shape: [inner, width] },
      { name: `${at}.{expert}.${down}.weight`, shape: [width, inner] },
    ]);
  },
});

/** Two tensors for the whole layer. In `gateUp`, each expert has its gate rows and then its up rows. */
export const stackedExperts = defineBlock({
  name: "stackedExperts",
  role: expertLayoutRole,
  options: stackOptions,
  build(b, { gateUp, down, transposed }, { count, topK, width, inner }) {
    const both = { name: gateUp, shape: [count, inner.times(2), width], transposed };
    const first = expert.times(2).times(inner);
    return b.experts(count, topK, [
      { ...both, rows: { first, count: inner } },
      { ...both, rows: { first: first.plus(inner), count: inner } },
      { name: down, shape: [count, width, inner], rows: { first: expert.times(width), count: width }, transposed },
    ]);
  },
});

/** Either layout, where a family's checkpoints differ and no config key says how. */
export const stackedOrSeparateExperts = defineBlock({
  name: "stackedOrSeparateExperts",
  role: expertLayoutRole,
  options: stackOptions,
  build(b, stacked, site) {
    const found: Handle<"experts">[] = [];
    b.when(
      b.hasTensor(stacked.gateUp),
      () => found.push(stackedExperts(stacked).build(b, site)),
      () => found.push(separateExperts({}).build(b, site)),
    );
    return found[0] as Handle<"experts">;
  },
});
