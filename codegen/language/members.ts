import type { BufferType, Member } from "../model.ts";
import { firstFree, isMemberName, snakeCase } from "./names.ts";

/** Gives what blocks declare the short names that a person would: `q_proj`, not its whole tensor name. */
export class Members {
  private readonly byIdentity = new Map<string, Member>();
  private readonly buffers = new Map<string, BufferType>();
  private readonly lasting: string[] = [];
  private inUse: string[] = [];

  /** The same `path` and `variant` give the same member, as when two branches bind one tensor. */
  named<Type extends Member["type"]>(
    scope: "model" | "layer",
    type: Type,
    path: string,
    variant = "",
  ): Member & { type: Type } {
    const identity = [scope, type, path, variant].join(" ");
    if (!this.byIdentity.has(identity)) {
      const words = snakeCase(path)
        .split(".")
        .filter((word) => word !== "weight" && !word.includes("{"));
      if (variant) words.push(variant);
      // A bias or a view says little without the name before it.
      const shortest = variant || words.at(-1) === "bias" ? 2 : 1;
      const endings = words.map((_, index) =>
        words
          .slice(-(index + shortest))
          .join("_")
          .replace(/\W/g, "_"),
      );
      const taken = [...this.byIdentity.values()].filter((member) => member.scope === scope).map(({ name }) => name);
      const name = firstFree(
        [...endings, `${type}_${endings.at(-1) ?? ""}`],
        (name) => isMemberName(name) && !taken.includes(name),
      );
      this.byIdentity.set(identity, { scope, type, name });
    }
    return this.byIdentity.get(identity) as Member & { type: Type };
  }

  /** Buffers of one name share their memory, unless both are in use at once. */
  buffer<Type extends BufferType>(type: Type, wanted: string, lasting: boolean): Member & { type: Type } {
    const isFree = (name: string): boolean =>
      !this.inUse.includes(name) && (!this.buffers.has(name) || (!lasting && this.buffers.get(name) === type));
    const name = firstFree([isMemberName(snakeCase(wanted)) ? snakeCase(wanted) : `${snakeCase(wanted)}_rows`], isFree);
    this.buffers.set(name, type);
    this.inUse.push(name);
    if (lasting) this.lasting.push(name);
    return { scope: "scratch", type, name };
  }

  /** Buffers that `body` takes are free again after it, except the lasting ones. */
  releasing(body: () => void): void {
    const before = [...this.inUse];
    body();
    this.inUse = [...before, ...this.lasting];
  }
}
