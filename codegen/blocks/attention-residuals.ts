import { z } from "zod";
import { defineBlock, Float, type Int, kernel, LIMITS, layer, option, type Rows, struct } from "../index.ts";
import { add, slice } from "./elementwise.ts";
import { normNames } from "./pre-norm.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

const depthKernel = kernel("coli_attend_depth", "residual/depth.h", {
  out: "floats",
  depth: struct("ColiDepth", {
    blocks: "floats",
    partial: "floats",
    gain: "vector",
    query: "vector",
    finished: "int",
    capacity: "int",
    width: "int",
    eps: "float",
  }),
});

/** Sublayers' outputs are summed by blocks of layers, and each sublayer reads a learned softmax mix of the sums. */
export const attentionResiduals = defineBlock({
  name: "attentionResiduals",
  role: residualRole,
  options: {
    blockLayers: option.size,
    /** Of the norm inside the scores. */
    eps: option.float,
    norm: normRole.option,
    names: normNames,
    /** Each has the modules SITE_norm and SITE_proj. */
    sites: z.strictObject({ mixer: option.name, feedForward: option.name, final: option.name }),
  },
  build(b, { blockLayers, eps, norm, names, sites }, { embedded: partial, layers }): Stream {
    const { width } = partial;
    b.require(layers.le(LIMITS.layers), layers, `must be at most ${LIMITS.layers}`);
    // The embedding is the first block, and a block is finished by the mixer that opens the next one.
    const finishedBefore = (index: Int): Int => index.plus(blockLayers.minus(1)).over(blockLayers);
    const capacity = finishedBefore(layers);
    const blocks = b.scratch("blocks", capacity.times(width));
    const [normed, branch] = [b.scratch("normed", width), b.scratch("branch", width)];

    const read = (slot: keyof typeof sites, finished: Int): Rows => {
      const gain = b.vector({ name: `${sites[slot]}_norm.weight`, shape: [width] }, { mean: 1, spread: 0.2 });
      const query = b.vector(
        { name: `${sites[slot]}_proj.weight`, shape: [1, width] },
        { spread: Float.of(width).pow(-0.5) },
      );
      b.call(depthKernel, { out: normed, depth: { blocks, partial, gain, query, finished, capacity, width, eps } });
      norm.build(b, { name: names[slot], out: normed, x: normed });
      return normed;
    };
    const openBlock = (): void => {
      slice(b, blocks, partial, { count: width, to: layer.over(blockLayers).times(width) });
      slice(b, partial, branch, { count: width });
    };
    return {
      carried: [partial, blocks],
      around(slot, sublayer) {
        sublayer({ out: branch, x: read(slot, finishedBefore(slot === "mixer" ? layer : layer.plus(1))) });
        b.when(slot === "mixer" && layer.isMultipleOf(blockLayers), openBlock, () => add(b, partial, branch));
      },
      merge: () => read("final", capacity),
    };
  },
});
