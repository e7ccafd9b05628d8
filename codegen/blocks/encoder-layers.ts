import { z } from "zod";
import { defineBlock, option } from "../index.ts";
import { add } from "./elementwise.ts";
import { normRole, sublayerRole } from "./roles.ts";
import { stageRole } from "./staged-tower.ts";

/** A tower's layers: x += mixer(norm(x)), then x += feedForward(norm(x)). */
export const encoderLayers = defineBlock({
  name: "encoderLayers",
  role: stageRole,
  options: {
    /** The module that holds the numbered layers. */
    at: option.name,
    /** Of layers. */
    count: option.size,
    /** Ahead of each sublayer. */
    norm: normRole.option,
    /** The modules of those two norms. */
    names: z.tuple([option.name, option.name]).default(["norm1", "norm2"]),
    /** Such as `bidirectionalAttention`. */
    mixer: sublayerRole.option,
    /** Such as `geluMlp` or `gatedMlp`. */
    feedForward: sublayerRole.option,
  },
  build(b, { at, count, norm, names, mixer, feedForward }, { x }) {
    const [normed, branch] = [b.scratch("normed", x.width), b.scratch("branch", x.width)];
    const around = (note: string, name: string, sublayer: typeof mixer): void => {
      b.note(note);
      norm.build(b, { name, out: normed, x });
      b.releasing(() => sublayer.build(b, { out: branch, x: normed }));
      add(b, x, branch);
    };
    b.eachLayer(count, () =>
      b.within(`${at}.{layer}`, () => {
        around("Mixer", names[0], mixer);
        around("Feed-forward", names[1], feedForward);
      }),
    );
    return { x };
  },
});
