import { z } from "zod";
import { Bool, defineBlock, Int, kernel, option, type Rows, struct } from "../index.ts";
import { positionsRole } from "./roles.ts";
import { rotateKernel } from "./rope.ts";

/** In the order of ColiAxis. */
const AXES = ["time", "height", "width"];

const anglesKernel = kernel("coli_grid_angles", "tower/patches.h", {
  table: "floats",
  rope: struct("ColiGridRope", {
    theta: "float",
    merge: "int",
    pairs: "int",
    axis_count: "int",
    first_axis: "int",
    reversed: "bool",
    interleaved: "bool",
  }),
});

/** Rotary positions from a patch's place in its image. Each axis turns as many pairs; any left over stay as they are. */
export const gridRope = defineBlock({
  name: "gridRope",
  role: positionsRole,
  options: {
    /** The base of each axis's frequencies. */
    theta: option.float,
    /** Patches come in squares of this side. */
    merge: option.size.prefault(1),
    /** In the order of their pairs. An image's time is 0. */
    axes: z.enum(["height-width", "width-height", "time-height", "time-height-width"]).default("height-width"),
    /** The axes take turns pair by pair, rather than a band each. */
    interleaved: z.boolean().default(false),
    /** Which two values turn together: one of each half, or neighbours. */
    pairs: z.enum(["halves", "adjacent"]).default("halves"),
  },
  build(b, o, { x, heads, headDim }) {
    const axes = o.axes.split("-").map((name) => AXES.indexOf(name)) as [number, number, ...number[]];
    const pairs = headDim.over(2 * axes.length);
    const dims = pairs.times(2 * axes.length);
    b.require(pairs.ge(1), headDim, `must be at least ${2 * axes.length}`);
    const rope = {
      theta: o.theta,
      merge: o.merge,
      pairs,
      axis_count: Int.of(axes.length),
      first_axis: Int.of(axes[0]),
      reversed: Bool.of(axes[1] < axes[0]),
      interleaved: Bool.of(o.interleaved),
    };
    const table = b.beforeLayers("gridRope", Object.values(rope), (): Rows => {
      const table = b.scratch("angles", dims);
      b.call(anglesKernel, { table, rope });
      return table;
    });
    const adjacent = o.pairs === "adjacent" || undefined;
    b.call(rotateKernel, { x, table, rotation: { heads, head_dim: headDim, dims, adjacent } });
  },
});
