// The plain residual stream, with its norms elsewhere than `preNorm` has them.
import { z } from "zod";
import { type BlockOf, type Builder, defineBlock, option, type Rows } from "../index.ts";
import { add } from "./elementwise.ts";
import { normRole, residualRole, type Stream } from "./roles.ts";

const final = option.name.default("norm");
const pair = z.tuple([option.name, option.name]);

function normalised(b: Builder, norm: BlockOf<typeof normRole>, name: string, x: Rows, out = x): Rows {
  norm.build(b, { name, out, x });
  return out;
}

/** x += norm(sublayer(x)), and a norm at the end. */
export const postNorm = defineBlock({
  name: "postNorm",
  role: residualRole,
  options: {
    /** Of every place. */
    norm: normRole.option,
    /** The modules of the norms after each sublayer, and ahead of the head. */
    names: z
      .strictObject({
        mixer: option.name.default("post_attention_layernorm"),
        feedForward: option.name.default("post_feedforward_layernorm"),
        final,
      })
      .prefault({}),
  },
  build(b, { norm, names }, { embedded: x }): Stream {
    const branch = b.scratch("branch", x.width);
    return {
      carried: [x],
      around(slot, sublayer) {
        sublayer({ out: branch, x });
        add(b, x, normalised(b, norm, names[slot], branch));
      },
      merge: () => normalised(b, norm, names.final, x, branch),
    };
  },
});

/** x += norm(sublayer(norm(x))), and a norm at the end. */
export const sandwichNorm = defineBlock({
  name: "sandwichNorm",
  role: residualRole,
  options: {
    /** Of every place. */
    norm: normRole.option,
    /** The modules of the norms before and after each sublayer, and ahead of the head. */
    names: z
      .strictObject({
        mixer: pair.default(["input_layernorm", "post_attention_layernorm"]),
        feedForward: pair.default(["pre_feedforward_layernorm", "post_feedforward_layernorm"]),
        final,
      })
      .prefault({}),
  },
  build(b, { norm, names }, { embedded: x }): Stream {
    const normed = b.scratch("normed", x.width);
    const branch = b.scratch("branch", x.width);
    return {
      carried: [x],
      around(slot, sublayer) {
        const [before, after] = names[slot];
        sublayer({ out: branch, x: normalised(b, norm, before, x, normed) });
        add(b, x, normalised(b, norm, after, branch));
      },
      merge: () => normalised(b, norm, names.final, x, normed),
    };
  },
});

/** x += mixer(norm(x)) + feedForward(norm(x)), with one norm a layer, and a norm at the end. */
export const parallelResidual = defineBlock({
  name: "parallelResidual",
  role: residualRole,
  options: {
    /** Of every place. */
    norm: normRole.option,
    /** The modules of the norm ahead of both sublayers, and of the head. */
    names: z.strictObject({ both: option.name.default("input_layernorm"), final }).prefault({}),
  },
  build(b, { norm, names }, { embedded: x }): Stream {
    const normed = b.scratch("normed", x.width);
    const branch = b.scratch("branch", x.width);
    return {
      carried: [x, normed],
      around(slot, sublayer) {
        if (slot === "mixer") normalised(b, norm, names.both, x, normed);
        sublayer({ out: branch, x: normed });
        add(b, x, branch);
      },
      merge: () => normalised(b, norm, names.final, x, normed),
    };
  },
});
