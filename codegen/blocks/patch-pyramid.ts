import { z } from "zod";
import { defineBlock, Int, kernel, option, struct } from "../index.ts";
import { projectGroups } from "./each-group.ts";
import { activate } from "./gelu-mlp.ts";
import { linear } from "./linear.ts";
import { normRole } from "./roles.ts";
import { stageRole } from "./staged-tower.ts";

const foldKernel = kernel("coli_fold_cells", "tower/cells.h", {
  out: "floats",
  in: "floats",
  fold: struct("ColiFold", { frames: "int", side: "int", channels: "int", fold_frames: "int", fold_side: "int" }),
});

const level = z.strictObject({ frames: option.size.prefault(1), side: option.size.prefault(1), outputs: option.size });

/** Turns each patch, [frames][side][side][channels], into one cell: each level projects boxes of cells to a cell. */
export const patchPyramid = defineBlock({
  name: "patchPyramid",
  role: stageRole,
  options: {
    /** The module that holds `linear_N` for each level, and `norm_N` for all but the last. */
    at: option.name,
    /** The `frames` and `side` of each level's boxes, and the `outputs` of its cells. Together they cover the patch. */
    levels: z.array(level).min(1),
    /** Between levels, ahead of a GELU. */
    norm: normRole.option,
  },
  build(b, { at, levels, norm }, { x: patch }) {
    let x = patch;
    const extent = (axis: "frames" | "side", from: number): Int =>
      levels.slice(from).reduce((all, box) => all.times(box[axis]), Int.of(1));
    const cells = (from: number): Int => extent("frames", from).times(extent("side", from)).times(extent("side", from));
    let channels = x.width.over(cells(0));
    for (const [n, box] of levels.entries()) {
      const [folded, groups] = [b.scratch("folded", x.width), cells(n + 1)];
      const fold = { frames: extent("frames", n), side: extent("side", n), channels };
      b.call(foldKernel, { out: folded, in: x, fold: { ...fold, fold_frames: box.frames, fold_side: box.side } });
      const inputs = channels.times(box.frames).times(box.side).times(box.side);
      [x, channels] = [b.scratch("cells", groups.times(box.outputs)), box.outputs];
      projectGroups(b, x, folded, linear(b, `${at}.linear_${n}`, channels, inputs).matrix, groups);
      if (n === levels.length - 1) break;
      norm.build(b, { name: `${at}.norm_${n}`, out: x, x, groups, width: channels });
      activate(b, x, false);
    }
    return { x };
  },
});
