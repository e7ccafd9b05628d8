import { z } from "zod";
import {
  type Builder,
  defineBlock,
  Float,
  type Int,
  kernel,
  LOGITS,
  layer,
  modelRole,
  option,
  type Rows,
} from "../index.ts";
import { project } from "./linear.ts";
import { residualRole, sublayerRole } from "./roles.ts";

const embedKernel = kernel("coli_embed", "residual/embed.h", { out: "floats", table: "matrix" });
const keepOutputsKernel = kernel("coli_keep_outputs", "residual/embed.h", { x: "floats", width: "int" });
const scaleKernel = kernel("coli_scale", "residual/add.h", { x: "floats", width: "int", scale: "float" });

function scaleBy(b: Builder, x: Rows | typeof LOGITS, width: Int, scale: Float | undefined): void {
  if (scale) b.call(scaleKernel, { x, width, scale });
}

/** An embedding, layers of a mixer and a feed-forward around a residual stream, and a head. */
export const decoder = defineBlock({
  name: "decoder",
  role: modelRole,
  options: {
    vocabulary: option.size,
    hidden: option.size,
    layers: option.size,
    /** The head is the embedding, unless the checkpoint has a head of its own after all. */
    tied: option.bool.prefault(false),
    embeddingScale: option.float.optional(),
    logitScale: option.float.optional(),
    residual: residualRole.option,
    mixer: sublayerRole.option,
    feedForward: sublayerRole.option,
    names: z
      .strictObject({
        root: option.name.default("model"),
        embedding: option.name.default("embed_tokens"),
        layers: option.name.default("layers"),
        /** Not under the root. */
        head: option.name.default("lm_head"),
      })
      .prefault({}),
  },
  build(b, o) {
    const { names } = o;
    const shape = [o.vocabulary, o.hidden];
    // Every logit goes through these two, so 4 bits would cost more than they save.
    const precision = "at-least-int8";
    // A synthetic embedding outweighs the layers, which spreads tokens over the experts. As a head it has to be small.
    const random = { spread: o.tied.pickFloat(Float.of(o.hidden).pow(-0.5), 1) };

    const { table, last } = b.within(names.root, () => {
      const table = b.matrix({ name: `${names.embedding}.weight`, shape }, { precision, random });
      const x = b.scratch("x", o.hidden);
      b.call(embedKernel, { out: x, table });
      scaleBy(b, x, o.hidden, o.embeddingScale);
      const stream = o.residual.build(b, { embedded: x });
      const keepOutputs = (): void => b.call(keepOutputsKernel, { x: stream.rows, width: stream.rows.width });

      const sublayer = (slot: "mixer" | "feedForward", note: string): void => {
        b.note(note);
        b.releasing(() => stream.around(slot, (site) => o[slot].build(b, site)));
      };
      let narrowed = false;
      const narrowEarly = (): void => {
        b.note("From here on, only the rows that want logits matter.");
        b.when(layer.eq(o.layers.minus(1)), keepOutputs);
        narrowed = true;
      };
      b.eachLayer(o.layers, () =>
        b.within(`${names.layers}.{layer}`, () => {
          sublayer("mixer", "Mixer");
          b.ifStateless(narrowEarly, () => sublayer("feedForward", "Feed-forward"));
        }),
      );
      b.note("Head");
      if (!narrowed) keepOutputs();
      return { table, last: stream.merge() };
    });

    const head = `${names.head}.weight`;
    b.when(
      o.tied.constant === false ? false : o.tied.and(b.hasTensor(head).not()),
      () => project(b, last, [LOGITS, { matrix: table }]),
      () => project(b, last, [LOGITS, { matrix: b.matrix({ name: head, shape }, { precision }) }]),
    );
    scaleBy(b, LOGITS, o.vocabulary, o.logitScale);
    return { vocabulary: o.vocabulary, logits: o.vocabulary };
  },
});
