import { defineBlock, type Int, kernel, option, type Rows } from "../index.ts";
import { type Linear, project, unquantised } from "./linear.ts";
import { expandStreams } from "./mixed-streams.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

const narrowKernel = kernel("coli_gated_streams_narrow", "residual/gated_streams.h", {
  narrow: "floats",
  streams: "int",
  rank: "int",
});
const readKernel = kernel("coli_gated_streams_read", "residual/gated_streams.h", {
  out: "floats",
  x: "floats",
  gates: "floats",
  streams: "int",
  width: "int",
});
const writeKernel = kernel("coli_gated_streams_write", "residual/gated_streams.h", {
  x: "floats",
  branch: "floats",
  gates: "floats",
  streams: "int",
  width: "int",
});

const MODULES = { mixer: "attn_hyper_connection", feedForward: "mlp_hyper_connection", head: "hyper_connection_mixer" };

/** Residual streams that never mix. A sublayer reads them under a gate a channel, and writes under a gate a stream. */
export const gatedStreams = defineBlock({
  name: "gatedStreams",
  role: residualRole,
  options: {
    streams: option.size,
    /** Of the projection that gives the gates for reading. */
    rank: option.size,
    /** Of each stream. Sublayers and the head have no other. */
    norm: normRole.option,
  },
  build(b, { streams, rank, norm }, { embedded }): Stream {
    const { width } = embedded;
    const x = expandStreams(b, embedded, streams);
    const [input, branch] = [b.scratch("normed", width), b.scratch("branch", width)];
    const writeGates = b.scratch("writeGates", streams);

    // All that a sublayer sees passes these gates, so 4 bits would cost more than they save.
    const gating = (name: string, outputs: Int, inputs: Int): Linear => ({
      matrix: b.matrix({ name: `${name}.weight`, shape: [outputs, inputs] }, { precision: "at-least-int8" }),
    });
    const read = (slot: keyof typeof MODULES): Rows => {
      b.releasing(() =>
        b.within(MODULES[slot], () => {
          const [normed, gates] = [b.scratch("normedStreams", x.width), b.scratch("readGates", x.width)];
          const narrow = b.scratch("narrow", rank);
          norm.build(b, { name: "hc_norm", out: normed, x, groups: streams, width, gainPerGroup: true });
          const targets: [Rows, Linear][] = [[narrow, gating("input_mix_weight_down", rank, x.width)]];
          if (slot !== "head")
            targets.push([writeGates, unquantised(b, "block_inject_weight.weight", streams, x.width)]);
          project(b, normed, ...targets);
          b.call(narrowKernel, { narrow, streams, rank });
          project(b, narrow, [gates, gating("input_mix_weight_up", x.width, rank)]);
          b.call(readKernel, { out: input, x: normed, gates, streams, width });
        }),
      );
      return input;
    };
    return {
      carried: [x],
      around(slot, sublayer) {
        sublayer({ out: branch, x: read(slot) });
        b.call(writeKernel, { x, branch, gates: writeGates, streams, width });
      },
      merge: () => read("head"),
    };
  },
});
