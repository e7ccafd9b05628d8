import { z } from "zod";
import type { Builder } from "./builder.ts";
import { unguarded } from "./guard.ts";
import { under, validate } from "./mistake.ts";
import { Bool, type BoolLike, Float, type FloatLike, Int, type IntLike } from "./values.ts";

/** A mechanism with its options settled. `Site` is what its parent hands it, and `Result` what it hands back. */
export interface Block<Name extends string, Site, Result = void> {
  readonly name: string;
  readonly role: Name;
  build(b: Builder, site: Site): Result;
}

/** A place in a model that several blocks can fill, such as a router. */
export interface Role<Name extends string, Site, Result> {
  readonly name: Name;
  /** For an option that takes a block of this role. */
  readonly option: z.ZodType<Block<Name, Site, Result>, Block<Name, Site, Result>>;
}

export type BlockOf<R> = R extends Role<infer Name, infer Site, infer Result> ? Block<Name, Site, Result> : never;

export function defineRole<Site, Result = void>(): <Name extends string>(name: Name) => Role<Name, Site, Result> {
  return (name) => ({
    name,
    option: z.custom((value) => (value as { role?: string } | null)?.role === name, `must be a ${name} block`),
  });
}

/** Schemas of the options that take a config value or a constant. */
export const option = {
  int: z
    .custom<IntLike>(
      (value) => value instanceof Int || Number.isSafeInteger(value),
      "must be a whole number or an int field",
    )
    .transform(Int.of),
  /** An int that is at least 1. */
  size: z
    .custom<IntLike>(
      (value) => (value instanceof Int ? value.most >= 1 : Number.isSafeInteger(value) && (value as number) >= 1),
      "must be a positive whole number or an int field",
    )
    .transform(Int.of),
  float: z
    .custom<FloatLike>(
      (value) => value instanceof Float || value instanceof Int || Number.isFinite(value),
      "must be a number or a float field",
    )
    .transform(Float.of),
  bool: z
    .custom<BoolLike>(
      (value) => value instanceof Bool || typeof value === "boolean",
      "must be true, false or a flag field",
    )
    .transform(Bool.of),
  /** Part of a tensor's name. */
  name: z.string().regex(/^[\w.{}-]*$/, "must be part of a tensor name: letters, digits, _, - and ."),
};

type Schema<Shape extends z.ZodRawShape> = z.ZodObject<Shape, z.core.$strict>;

export interface BlockDefinition<Shape extends z.ZodRawShape, Name extends string, Site, Result> {
  /** As descriptors call it. */
  readonly name: string;
  readonly role: Role<Name, Site, Result>;
  readonly options: Shape;
  /** It only picks among other blocks, so traces name the one that ran. */
  readonly chooses?: boolean;
  /** Declares the block's tensors, state and scratch, and calls its kernels. */
  build(b: Builder, options: z.output<Schema<Shape>>, site: Site): Result;
}

export function defineBlock<Shape extends z.ZodRawShape, Name extends string, Site, Result>(
  definition: BlockDefinition<Shape, Name, Site, Result>,
): (options: z.input<Schema<Shape>>) => Block<Name, Site, Result> {
  const { name, role } = definition;
  const schema = z.strictObject(definition.options);
  return (given) => {
    const options = under(name, () => validate(schema, unguarded(given)));
    return {
      name,
      role: role.name,
      build(b, site) {
        const { at } = options as { at?: unknown };
        const build = (): Result => under(name, () => definition.build(b, options, site));
        return b.inBlock(definition, typeof at === "string" ? at : undefined, build);
      },
    };
  };
}
