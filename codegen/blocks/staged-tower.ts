import { z } from "zod";
import { defineBlock, defineRole, Int, option, type Rows, towerRole } from "../index.ts";
import { towerInput, towerOutput } from "./tower-ends.ts";

/** A step of a tower. It may overwrite `x`. `merged` says how many of the rows it got have become one. */
export const stageRole = defineRole<{ x: Rows }, { x: Rows; merged?: Int }>()("stage");

/** A tower whose rows go through one stage after another. */
export const stagedTower = defineBlock({
  name: "stagedTower",
  role: towerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name.default(""),
    /** Values in a row from the processor. */
    input: option.size,
    /** In order. The last leaves rows as wide as the decoder's. */
    stages: z.array(stageRole.option).min(1),
  },
  build(b, { at, input, stages }) {
    let [x, rowsPerToken] = [towerInput(b, input), Int.of(1)];
    for (const stage of stages) {
      const result = b.within(at, () => stage.build(b, { x }));
      [x, rowsPerToken] = [result.x, rowsPerToken.times(result.merged ?? 1)];
    }
    towerOutput(b, x);
    return { input, output: x.width, rowsPerToken };
  },
});
