// Where a checkpoint keeps an expert's three matrices.
import { defineBlock, defineRole, expert, type Handle, type Int, option } from "../index.ts";
import { gatedNames } from "./gated-mlp.ts";

export const expertLayoutRole = defineRole<{ count: Int; topK: Int; width: Int; inner: Int }, Handle<"experts">>()(
  "expert layout",
);

/** Three tensors for each expert. */
export const separateExperts = defineBlock({
  name: "separateExperts",
  role: expertLayoutRole,
  options: { at: option.name.default("experts"), names: gatedNames },
  build(b, { at, names: [gate, up, down] }, { count, topK, width, inner }) {
    return b.experts(count, topK, [
      { name: `${at}.{expert}.${gate}.weight`, shape: [inner, width] },
      { name: `${at}.{expert}.${up}.weight`, shape: [inner, width] },
      { name: `${at}.{expert}.${down}.weight`, shape: [width, inner] },
    ]);
  },
});

/** Two tensors for the whole layer. In `gateUp`, each expert has its gate rows and then its up rows. */
export const stackedExperts = defineBlock({
  name: "stackedExperts",
  role: expertLayoutRole,
  options: { gateUp: option.name, down: option.name },
  build(b, { gateUp, down }, { count, topK, width, inner }) {
    const both = { name: gateUp, shape: [count, inner.times(2), width] };
    const first = expert.times(2).times(inner);
    return b.experts(count, topK, [
      { ...both, rows: { first, count: inner } },
      { ...both, rows: { first: first.plus(inner), count: inner } },
      { name: down, shape: [count, width, inner], rows: { first: expert.times(width), count: width } },
    ]);
  },
});

/** Either layout, where a family's checkpoints differ and no config key says how. */
export const stackedOrSeparateExperts = defineBlock({
  name: "stackedOrSeparateExperts",
  role: expertLayoutRole,
  options: { gateUp: option.name, down: option.name },
  build(b, stacked, site) {
    const found: Handle<"experts">[] = [];
    b.when(
      b.hasTensor(stacked.gateUp),
      () => found.push(stackedExperts(stacked).build(b, site)),
      () => found.push(separateExperts({}).build(b, site)),
    );
    return found[0] as Handle<"experts">;
  },
});
