import { z } from "zod";
import { type Builder, defineBlock, defineRole, type Int, kernel, option, type Rows } from "../index.ts";
import { projectGroups } from "./each-group.ts";
import { add, slice } from "./elementwise.ts";
import { keepOutputs } from "./keep-outputs.ts";
import { linear, projected } from "./linear.ts";
import { type DraftHead, draftHeadRole, type Ends, normRole, residualRole, sublayerRole } from "./roles.ts";

const giveKernel = kernel("coli_give_hidden", "residual/hidden.h", { x: "floats", width: "int" });
const takeKernel = kernel("coli_take_hidden", "residual/hidden.h", { out: "floats", width: "int" });

/**
 * Joins a token's embedding with the state of the token before it. The head's residual starts from `rows`, and `edit`
 * may then change its stream.
 */
export const headInputRole = defineRole<
  { embedded: Rows; hidden: Rows },
  { rows: Rows; edit?: (stream: Rows) => void }
>()("head input");

/** Normalises the embedding and the state, and projects the two side by side. */
export const joinedInput = defineBlock({
  name: "joinedInput",
  role: headInputRole,
  options: {
    norm: normRole.option,
    /** The module of the embedding's norm. */
    embedding: option.name.default("enorm"),
    /** The module of the state's norm. */
    hidden: option.name.default("hnorm"),
    projection: option.name.default("eh_proj"),
    /** The projection's first columns are the state's. */
    hiddenFirst: z.boolean().default(false),
  },
  build(b, o, { embedded, hidden }) {
    o.norm.build(b, { name: o.embedding, out: embedded, x: embedded });
    o.norm.build(b, { name: o.hidden, out: hidden, x: hidden });
    const [first, second] = o.hiddenFirst ? [hidden, embedded] : [embedded, hidden];
    const joined = b.scratch("joined", first.width.plus(second.width));
    slice(b, joined, first, { count: first.width });
    slice(b, joined, second, { count: second.width, to: first.width });
    return { rows: projected(b, joined, o.projection, "headX", embedded.width) };
  },
});

const normAndProjection = z.strictObject({ norm: option.name, projection: option.name });

/** For a residual of several streams: each starts as its projected state plus the projected embedding. */
export const summedInput = defineBlock({
  name: "summedInput",
  role: headInputRole,
  options: {
    norm: normRole.option,
    /** The modules that the embedding passes. */
    embedding: normAndProjection,
    /** Those of the state. All streams share the projection. */
    hidden: normAndProjection,
    /** The state's norm spans each stream, with one gain for all, or the whole row. */
    normOver: z.enum(["stream", "row"]),
  },
  build(b, o, { embedded, hidden }) {
    const { width } = embedded;
    const streams = hidden.width.over(width);
    o.norm.build(b, { name: o.embedding.norm, out: embedded, x: embedded });
    const span = o.normOver === "stream" && { groups: streams, width };
    o.norm.build(b, { name: o.hidden.norm, out: hidden, x: hidden, ...span });
    const state = b.scratch("headState", hidden.width);
    projectGroups(b, state, hidden, linear(b, o.hidden.projection, width, width).matrix, streams);
    return {
      rows: projected(b, embedded, o.embedding.projection, "headX", width),
      edit: (stream: Rows) => add(b, stream, state),
    };
  },
});

const stateOption = z.enum(["merged", "stream"]);

function give(b: Builder, x: Rows): void {
  b.call(giveKernel, { x, width: x.width });
}

/**
 * A layer that drafts: from the model's state at one token and the embedding of the next, it scores the token after
 * that, through the model's own output matrix. Deeper drafts feed it its own state and guess.
 */
export const multiTokenHead = defineBlock({
  name: "multiTokenHead",
  role: draftHeadRole,
  options: {
    /** The module of its tensors, from the top. Here {layer}, like `layer`, is the number after the model's last. */
    at: option.name,
    /** The module of its sublayers, under `at`. */
    layer: option.name.default(""),
    /** A tensor under `at`. A checkpoint that lacks it has no head. */
    present: option.name.default("eh_proj.weight"),
    input: headInputRole.option,
    /** Which state of the model it reads: what the output matrix does, or the residual stream before that. */
    reads: stateOption.default("merged"),
    /** Which of its own states the next step reads; by default the same. */
    chains: stateOption.optional(),
    /** Its last norm lies under `at`. */
    residual: residualRole.option,
    mixer: sublayerRole.option,
    feedForward: sublayerRole.option,
  },
  build(b, o): DraftHead {
    const on = b.headFlag();
    const draft = (layers: Int, width: Int, { embed, score }: Ends): void =>
      b.headPass({ tensor: `${o.at}.${o.present}`, layer: layers, width }, () => {
        const embedded = embed();
        const hidden = b.scratch("hidden", width);
        b.call(takeKernel, { out: hidden, width });
        let last = embedded;
        b.atLayer(layers, () =>
          b.within(o.at, () => {
            const { rows, edit } = o.input.build(b, { embedded, hidden });
            const stream = o.residual.build(b, { embedded: rows, layers });
            edit?.(stream.carried[0]);
            const sublayer = (slot: "mixer" | "feedForward", note: string): void => {
              b.note(note);
              b.within(o.layer, () => b.releasing(() => stream.around(slot, (site) => o[slot].build(b, site))));
            };
            let narrowed = false;
            const narrow = (): void => {
              if (!narrowed) keepOutputs(b, stream.carried);
              narrowed = true;
            };
            sublayer("mixer", "Mixer");
            b.ifStateless(narrow, () => sublayer("feedForward", "Feed-forward"));
            narrow();
            last = stream.merge();
            give(b, (o.chains ?? o.reads) === "merged" ? last : stream.carried[0]);
          }),
        );
        score(last);
      });
    return {
      on,
      follow({ layers, stream, merged }) {
        const state = o.reads === "merged" ? merged : stream;
        b.when(on, () => give(b, state));
        return (ends) => draft(layers, state.width, ends);
      },
    };
  },
});
