import { z } from "zod";
import { defineBlock, option } from "../index.ts";
import { addShared, expertOptions, mixture } from "./experts.ts";
import { linear, project, projected } from "./linear.ts";
import { normRole, routerRole, sublayerRole } from "./roles.ts";

/** Routed experts that work on a narrow projection of the token. The router and the shared expert read all of it. */
export const latentExperts = defineBlock({
  name: "latentExperts",
  role: sublayerRole,
  options: {
    ...expertOptions,
    width: option.size,
    /** The modules that project to `width` and back. */
    down: option.name,
    up: option.name,
    /** Of the experts' weighted sum. */
    norm: z.strictObject({ when: option.bool, at: option.name, use: normRole.option }),
    router: routerRole.option,
    shared: sublayerRole.option.optional(),
  },
  build(b, o, { out, x }) {
    b.within(o.at, () => {
      b.releasing(() => {
        const routes = o.router.build(b, { x, experts: o.count });
        const latent = projected(b, x, o.down, "latent", o.width);
        mixture(b, o, { out: latent, x: latent, routes });
        b.when(o.norm.when, () => o.norm.use.build(b, { name: o.norm.at, out: latent, x: latent }));
        project(b, latent, [out, linear(b, o.up, out.width, o.width)]);
      });
      addShared(b, o.shared, { out, x });
    });
  },
});
