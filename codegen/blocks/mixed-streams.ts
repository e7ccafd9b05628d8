import { z } from "zod";
import {
  type Builder,
  defineBlock,
  type Float,
  type Int,
  kernel,
  LIMITS,
  layer,
  option,
  type Rows,
  struct,
} from "../index.ts";
import { slice } from "./elementwise.ts";
import { project, unquantised } from "./linear.ts";
import { normNames } from "./pre-norm.ts";
import { normalise } from "./rms-norm.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

const expandKernel = kernel("coli_streams_expand", "residual/streams.h", {
  x: "floats",
  in: "floats",
  streams: "int",
  width: "int",
});
const weighKernel = kernel("coli_streams_weigh", "residual/streams.h", {
  weights: "floats",
  mixing: struct("ColiMixing", { base: "vector", scale: "vector", streams: "int", iterations: "int?", eps: "float" }),
});
const readKernel = kernel("coli_streams_read", "residual/streams.h", {
  out: "floats",
  x: "floats",
  weights: "floats?",
  weightsWidth: "int?",
  streams: "int",
  width: "int",
});
const writeKernel = kernel("coli_streams_write", "residual/streams.h", {
  x: "floats",
  branch: "floats",
  weights: "floats",
  streams: "int",
  width: "int",
});

/** `streams` copies of each embedded token. */
export function expandStreams(b: Builder, embedded: Rows, streams: Int): Rows {
  b.require(streams.le(LIMITS.streams), streams, `must be at most ${LIMITS.streams}`);
  const x = b.scratch("streams", streams.times(embedded.width));
  b.call(expandKernel, { x, in: embedded, streams, width: embedded.width });
  return x;
}

/** From tensors PREFIX_fn, _base and _scale. Without `iterations`, only the weights for reading. */
function weigh(
  b: Builder,
  prefix: string,
  x: Rows,
  o: { streams: Int; eps: Float; normEps: Float; iterations?: Int },
): Rows {
  const { streams, iterations, eps } = o;
  const weights = b.scratch("mixing", iterations ? streams.plus(2).times(streams) : streams);
  const normed = b.scratch("normedStreams", x.width);
  normalise(b, normed, x, o.normEps);
  project(b, normed, [weights, unquantised(b, `${prefix}_fn`, weights.width, x.width)]);
  const base = b.vector({ name: `${prefix}_base`, shape: [weights.width] }, { spread: 0.5 });
  const scale = b.vector({ name: `${prefix}_scale`, shape: [iterations ? 3 : 1] }, { mean: 1, spread: 0.2 });
  b.call(weighKernel, { weights, mixing: { base, scale, streams, iterations, eps } });
  return weights;
}

/** Hyper-connections: several residual streams, which each sublayer reads, mixes and writes under learned weights. */
export const mixedStreams = defineBlock({
  name: "mixedStreams",
  role: residualRole,
  options: {
    streams: option.size,
    /** Of Sinkhorn's normalisation of the mixing matrix. */
    iterations: option.size,
    eps: option.float,
    normEps: option.float,
    norm: normRole.option,
    /**
     * The head reads the streams' mean, or their sum under weights of its own. With "lagged", it and every sublayer
     * read under the weights of the sublayer before; the first reads the first stream.
     */
    merge: z.enum(["mean", "learned", "lagged"]),
    names: normNames,
  },
  build(b, o, { embedded }): Stream {
    const { streams, norm, names } = o;
    const { width } = embedded;
    const x = expandStreams(b, embedded, streams);
    const [normed, branch] = [b.scratch("normed", width), b.scratch("branch", width)];
    const lagged = o.merge === "lagged" ? b.scratch("reading", streams) : undefined;
    const read = (weights?: Rows): void =>
      b.call(readKernel, { out: normed, x, weights, weightsWidth: weights?.width, streams, width });
    return {
      carried: lagged ? [x, lagged] : [x],
      around(slot, sublayer) {
        const weights = weigh(b, slot === "mixer" ? "hc_attn" : "hc_ffn", x, o);
        b.when(
          layer.eq(0).and(lagged !== undefined && slot === "mixer"),
          () => slice(b, normed, x, { count: width }),
          () => read(lagged ?? weights),
        );
        if (lagged) slice(b, lagged, weights, { count: streams });
        norm.build(b, { name: names[slot], out: normed, x: normed });
        sublayer({ out: branch, x: normed });
        b.call(writeKernel, { x, branch, weights, streams, width });
      },
      merge() {
        read(o.merge === "learned" ? weigh(b, "hc_head", x, { streams, eps: o.eps, normEps: o.normEps }) : lagged);
        norm.build(b, { name: names.final, out: normed, x: normed });
        return normed;
      },
    };
  },
});
