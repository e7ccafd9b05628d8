import { z } from "zod";
import { defineBlock, kernel, option, struct } from "../index.ts";
import { stageRole } from "./staged-tower.ts";

const addKernel = kernel("coli_add_positions", "tower/patches.h", {
  x: "floats",
  table: struct("ColiPositionTable", {
    values: "vector",
    height: "int",
    width: "int",
    channels: "int",
    merge: "int",
    corners: "bool",
  }),
});

/** Adds a learned table of positions, stretched bilinearly over an image's patches. */
export const positionTable = defineBlock({
  name: "positionTable",
  role: stageRole,
  options: {
    /** The tensor. */
    name: option.name,
    /** Of the table, in cells. */
    height: option.size,
    /** The same across. */
    width: option.size,
    /** The tensor has one dimension for the cells, rather than two. */
    flat: z.boolean().default(false),
    /** Patches come in squares of this side. */
    merge: option.size.prefault(1),
    /** The corner cells lie on the corner patches, as with torch's `align_corners`. */
    corners: option.bool.prefault(false),
  },
  build(b, { name, height, width, flat, merge, corners }, { x }) {
    const cells = flat ? [height.times(width)] : [height, width];
    const values = b.vector({ name, shape: [...cells, x.width] }, { spread: 0.5 });
    b.call(addKernel, { x, table: { values, height, width, channels: x.width, merge, corners } });
    return { x };
  },
});
