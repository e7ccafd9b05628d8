import { z } from "zod";
import {
  type Builder,
  defineBlock,
  Float,
  type IntLike,
  kernel,
  LOGITS,
  layer,
  type Matrix,
  modelRole,
  option,
  type Rows,
} from "../index.ts";
import { scaleBy, squash } from "./elementwise.ts";
import { keepOutputs } from "./keep-outputs.ts";
import { type Linear, project } from "./linear.ts";
import { draftHeadRole, normRole, residualRole, streamEditRole, sublayerRole } from "./roles.ts";

const embedKernel = kernel("coli_embed", "residual/embed.h", { out: "floats", table: "matrix" });
const spliceKernel = kernel("coli_splice", "residual/embed.h", { x: "floats", width: "int" });
const traceKernel = kernel("coli_trace", "residual/embed.h", {
  layer: "int",
  point: "word",
  block: "word",
  input: "floats?",
  output: "floats",
  width: "int",
});

/** Shows rows to `coli verify`, which looks for the first that differ from the reference's. */
function trace(b: Builder, at: IntLike, point: string, block: string, output: Rows, input?: Rows): void {
  b.call(traceKernel, { layer: at, point, block, input, output, width: output.width });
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
    embeddingNorm: z.strictObject({ at: option.name, norm: normRole.option }).optional(),
    /** The head has a `bias`, even where it is tied. */
    headBias: option.bool.prefault(false),
    /** A factor on the logits. */
    logitScale: option.float.optional(),
    /** If positive, a scaled logit becomes cap × tanh(logit / cap). */
    logitCap: option.float.prefault(0),
    /** Rows of the head that are scored, if the rest are padding. */
    scored: option.size.optional(),
    /** Layers of a draft head that are numbered on from the last one. What `draftHead` doesn't read of them is unused. */
    draftLayers: option.int.optional(),
    /** Guesses tokens ahead, where the checkpoint has it. */
    draftHead: draftHeadRole.option.optional(),
    beforeMixer: z.strictObject({ when: option.bool, use: streamEditRole.option }).optional(),
    residual: residualRole.option,
    mixer: sublayerRole.option,
    feedForward: sublayerRole.option,
    names: z
      .strictObject({
        /** Of several, the one that the checkpoint has. */
        root: z.union([option.name, z.array(option.name).min(2)]).default("model"),
        embedding: option.name.default("embed_tokens"),
        layers: option.name.default("layers"),
        /** Not under the root. Of two, the second if the checkpoint has it. */
        head: z.union([option.name, z.tuple([option.name, option.name])]).default("lm_head"),
      })
      .prefault({}),
  },
  build(b, o, { towers }) {
    const { names } = o;
    const shape = [o.vocabulary, o.hidden];
    // Every logit goes through these two, so 4 bits would cost more than they save.
    const precision = "at-least-int8";
    // A synthetic embedding outweighs the layers, which spreads tokens over the experts. As a head it has to be small.
    const random = { spread: o.tied.pickFloat(Float.of(o.hidden).pow(-0.5), 1) };

    const scored = o.scored ?? o.vocabulary;
    b.require(scored.le(o.vocabulary), scored, "must be at most", o.vocabulary);
    b.require(o.tied.not().or(scored.eq(o.vocabulary)), "a tied head can't score fewer ids than", o.vocabulary);
    const root = typeof names.root === "string" ? names.root : b.root(names.root, `${names.embedding}.weight`);

    const table = b.within(root, () =>
      b.matrix({ name: `${names.embedding}.weight`, shape }, { precision, random, lookup: o.tied.not() }),
    );
    const embed = (name: string): Rows => {
      const x = b.scratch(name, o.hidden);
      b.call(embedKernel, { out: x, table });
      scaleBy(b, x, o.hidden, o.embeddingScale);
      o.embeddingNorm?.norm.build(b, { name: o.embeddingNorm.at, out: x, x });
      return x;
    };
    const draftHead = o.draftHead?.build(b, undefined);
    const alone = draftHead?.on.not() ?? true;

    const { last, declareHead } = b.within(root, () => {
      const x = embed("x");
      if (towers) b.call(spliceKernel, { x, width: o.hidden });
      trace(b, 0, "embedding", "decoder", x);
      const stream = o.residual.build(b, { embedded: x, layers: o.layers });
      const narrow = (): void => keepOutputs(b, stream.carried);

      const sublayer = (slot: "mixer" | "feedForward", note: string): void => {
        b.note(note);
        b.releasing(() =>
          stream.around(slot, (site) =>
            b.afterEachBlock(
              (block) => trace(b, layer, slot, block, site.out, site.x),
              () => o[slot].build(b, site),
            ),
          ),
        );
      };
      let narrowed = false;
      const narrowEarly = (): void => {
        b.note("From here on, only the rows that want logits matter.");
        b.when(layer.eq(o.layers.minus(1)).and(alone), narrow);
        narrowed = true;
      };
      b.eachLayer(o.layers, () =>
        b.within(`${names.layers}.{layer}`, () => {
          const edit = o.beforeMixer;
          if (edit)
            b.when(edit.when, () =>
              b.releasing(() => {
                edit.use.build(b, { stream: stream.carried[0], width: o.hidden });
                trace(b, layer, "beforeMixer", edit.use.name, stream.carried[0]);
              }),
            );
          sublayer("mixer", "Mixer");
          b.ifStateless(narrowEarly, () => sublayer("feedForward", "Feed-forward"));
        }),
      );
      if (o.draftLayers) b.unused(`${names.layers}.{layer}.*`, { first: o.layers, count: o.draftLayers });
      b.note("Head");
      if (!narrowed) b.when(alone, narrow);
      const last = stream.merge();
      const declareHead = draftHead?.follow({ layers: o.layers, stream: stream.carried[0], merged: last });
      b.when(draftHead?.on ?? false, () => keepOutputs(b, [last]));
      trace(b, o.layers, "final", o.residual.name, last);
      return { last, declareHead };
    });

    const [head, otherHead] = [names.head].flat() as [string, string?];
    const hasOther = otherHead ? b.hasTensor(`${otherHead}.weight`) : false;
    const isTied = o.tied.constant === false ? false : o.tied.and(b.hasTensor(`${head}.weight`).not());
    const declare = (module: string, tied?: Matrix): Linear => {
      const rows = o.scored && { rows: { first: 0, count: scored } };
      return {
        matrix: tied ?? b.matrix({ name: `${module}.weight`, shape, ...rows }, { precision }),
        bias: b.vectorIf(o.headBias, { name: `${module}.bias`, shape: [o.vocabulary] }, { spread: 0.2 }),
      };
    };
    // A draft head scores through what the model has declared.
    const declared: Partial<Record<"other" | "tied" | "own", Linear>> = {};
    const score = (x: Rows): void => {
      const through = (kind: keyof typeof declared, module: string, tied?: Matrix) => (): void => {
        declared[kind] ??= declare(module, tied);
        project(b, x, [LOGITS, declared[kind]]);
      };
      b.when(hasOther, through("other", otherHead as string), () =>
        b.when(isTied, through("tied", head, table), through("own", head)),
      );
      scaleBy(b, LOGITS, scored, o.logitScale);
      squash(b, LOGITS, scored, o.logitCap);
    };
    score(last);
    declareHead?.({ embed: () => b.within(root, () => embed("embedded")), score });
    return { vocabulary: o.vocabulary, logits: scored, embedding: o.hidden };
  },
});
