import { Bool, defineBlock, kernel, option } from "../index.ts";
import { stageRole } from "./staged-tower.ts";

const embedKernel = kernel("coli_embed_levels", "tower/cells.h", {
  out: "floats",
  in: "floats",
  table: "matrix",
  bands: "int",
});

/** For rows that hold a level for each band: the sum of an embedding of each band's level. */
export const levelEmbedding = defineBlock({
  name: "levelEmbedding",
  role: stageRole,
  options: {
    /** The module that holds the embeddings, band by band. */
    at: option.name,
    /** Of each band. */
    levels: option.size,
    /** Values in an embedding. */
    outputs: option.size,
  },
  build(b, { at, levels, outputs }, { x }) {
    const weight = { name: `${at}.weight`, shape: [x.width.times(levels), outputs] };
    const out = b.scratch("embedded", outputs);
    b.call(embedKernel, { out, in: x, table: b.matrix(weight, { lookup: Bool.of(true) }), bands: x.width });
    return { x: out };
  },
});
