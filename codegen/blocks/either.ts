import { type Block, type BoolLike, defineBlock, defineRole, option, type Rows } from "../index.ts";
import { Mistake } from "../language/mistake.ts";

/** One of two norms, positions, routers, expert layouts or sublayers, as the config chooses, perhaps for each layer. */
export function either<Name extends string, Site, Result>(choice: {
  when: BoolLike;
  use: Block<Name, Site, Result>;
  otherwise: Block<Name, Site, Result>;
}): Block<Name, Site, Result> {
  const role = defineRole<Site, Result>()(choice.use?.role);
  return defineBlock({
    name: "either",
    role,
    options: {
      /** Whether `use` is the one. */
      when: option.bool,
      /** The block where `when` holds. */
      use: role.option,
      /** The block elsewhere. */
      otherwise: role.option,
    },
    build(b, { when, use, otherwise }, site) {
      if (when.constant !== undefined) return (when.constant ? use : otherwise).build(b, site);
      if (["residual", "indexer", "model"].includes(role.name))
        throw new Mistake("", `can't choose between ${role.name} blocks`);
      const results: Result[] = [];
      // The first gives its scratch back, so that the second leaves its result in the same place.
      b.when(
        when,
        () => b.releasing(() => results.push(use.build(b, site))),
        () => results.push(otherwise.build(b, site)),
      );
      const [first, second] = results as (Partial<Rows> | undefined)[];
      if (first?.member?.name !== second?.member?.name)
        throw new Mistake("", "both blocks must leave their result under one name");
      if (!first?.width || !second?.width || first.width === second.width) return second as Result;
      return { ...second, width: when.pick(first.width, second.width) } as Result;
    },
  })(choice);
}
