import { defineBlock, option } from "../index.ts";
import { sublayerRole } from "./roles.ts";

/** One of two sublayers, as the config chooses for each layer. Nest it for more. */
export const byLayer = defineBlock({
  name: "byLayer",
  role: sublayerRole,
  chooses: true,
  options: { when: option.bool, use: sublayerRole.option, otherwise: sublayerRole.option },
  build(b, { when, use, otherwise }, site) {
    b.when(
      when,
      () => b.releasing(() => use.build(b, site)),
      () => b.releasing(() => otherwise.build(b, site)),
    );
  },
});
