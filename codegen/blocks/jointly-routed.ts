import { z } from "zod";
import { defineBlock, kernel, option, struct } from "../index.ts";
import { expertOptions, mixture } from "./experts.ts";
import { gated } from "./gated-mlp.ts";
import { interleaved, interleavedNames } from "./interleaved.ts";
import { sublayerRole } from "./roles.ts";
import { routerLogits } from "./scoring.ts";

const addKernel = kernel("coli_add_weighted", "residual/weigh.h", {
  x: "floats",
  branch: "floats",
  width: "int",
  weights: struct("ColiColumn", { rows: "floats", width: "int", column: "int" }),
});

/** Each shared expert has its own matrices and calls in the generated code. */
const MOST_SHARED = 4;

/** Routed and shared experts of one size. A biased sigmoid router weights both kinds, normalised together. */
export const jointlyRoutedExperts = defineBlock({
  name: "jointlyRoutedExperts",
  role: sublayerRole,
  options: {
    ...expertOptions,
    /** The module of the router's `weight`, `bias` and `global_scale`. */
    router: option.name,
    topK: option.size,
    scale: option.float,
    /** Stacked, with interleaved rows. */
    shared: z.strictObject({ count: option.size, ...interleavedNames }),
  },
  build(b, o, { out, x }) {
    const { count, topK, shared } = o;
    const { width } = x;
    b.require(shared.count.le(MOST_SHARED), shared.count, `must be at most ${MOST_SHARED}`);
    b.within(o.at, () => {
      const { scores, choose } = routerLogits(b, { at: o.router, topK }, { x, experts: count }, shared.count);
      const bias = b.vector({ name: `${o.router}.bias`, shape: [count] }, { spread: 0.05 });
      const gain = b.vector({ name: `${o.router}.global_scale`, shape: [1] }, { mean: 1, spread: 0.2 });
      const scoring = {
        experts: count,
        top_k: topK,
        bias,
        renormalise: true,
        scale: o.scale,
        shared: shared.count,
        gain,
      };
      const routes = choose(scoring);
      b.releasing(() => mixture(b, o, { out, x, routes }));

      const branch = b.scratch("shared", width);
      const addShared = (index: number): void => {
        const tensors = interleaved(
          shared,
          { width, inner: o.inner },
          { count: shared.count, index, label: `${index}` },
        );
        b.releasing(() => gated(b, { out: branch, x }, tensors, o.activation));
        b.call(addKernel, {
          x: out,
          branch,
          width,
          weights: { rows: scores, width: scores.width, column: count.plus(index) },
        });
      };
      for (let index = 0; index < MOST_SHARED; index++) b.when(shared.count.gt(index), () => addShared(index));
    });
  },
});
