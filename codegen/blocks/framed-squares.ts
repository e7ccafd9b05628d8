import { z } from "zod";
import { defineBlock, type Handle, kernel, option, struct } from "../index.ts";
import { sublayerRole } from "./roles.ts";
import { stageRole } from "./staged-tower.ts";

const gatherKernel = kernel("coli_gather_squares", "tower/lines.h", {
  out: "floats",
  in: "floats",
  side: "int",
  channels: "int",
});
const frameKernel = kernel("coli_frame_lines", "tower/lines.h", {
  out: "floats",
  in: "floats",
  frame: struct("ColiFrame", { start: "vector", line_end: "vector", end: "vector", side: "int", width: "int" }),
});

/** Makes a token of each square of patches, padded at the edges, and frames the image and its lines with learned rows. */
export const framedSquares = defineBlock({
  name: "framedSquares",
  role: stageRole,
  options: {
    /** Of a square, in patches. The processor must send the patches line by line. */
    side: option.size,
    /** It gets a square channel by channel. */
    projector: sublayerRole.option,
    /** Values in a row afterwards. */
    outputs: option.size,
    /** The tensors of the rows before the image, after each line, and at the end. */
    marks: z.strictObject({ start: option.name, lineEnd: option.name, end: option.name }),
  },
  build(b, { side, projector, outputs, marks }, { x }) {
    const merged = side.times(side);
    const squares = b.scratch("squares", x.width.times(merged));
    const [projected, framed] = [b.scratch("projected", outputs), b.scratch("framed", outputs)];
    b.call(gatherKernel, { out: squares, in: x, side, channels: x.width });
    projector.build(b, { out: projected, x: squares });
    const row = (name: string): Handle<"vector"> => b.vector({ name, shape: [outputs] }, { spread: 1 });
    const frame = { start: row(marks.start), line_end: row(marks.lineEnd), end: row(marks.end), side, width: outputs };
    b.call(frameKernel, { out: framed, in: projected, frame });
    return { x: framed, merged };
  },
});
