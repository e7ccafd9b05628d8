// A tower turns one image or sound into rows that take the place of embeddings in a prompt.
import { z } from "zod";
import type { Modality } from "../../launcher/media/media.ts";
import type { Processor } from "../../launcher/media/processor.ts";
import { type Data, leaves, type Term, type Tower } from "../model.ts";
import { type BlockOf, defineRole, option } from "./block.ts";
import { Builder } from "./builder.ts";
import { Config, type ConfigGroup, configOnly } from "./config.ts";
import type { PinnedValue } from "./fields.ts";
import { guarded } from "./guard.ts";
import { Mistake, under, validate } from "./mistake.ts";
import { atLeastInt8, ofConfig, pinnedSchema, pinsFrom, sortSteps } from "./program.ts";
import { type BoolLike, type FloatLike, Int, type IntLike, Value } from "./values.ts";

/** It answers the widths of its first and last rows, and how many of the first make one token. */
export const towerRole = defineRole<undefined, { input: IntLike; output: IntLike; rowsPerToken: IntLike }>()("tower");

/** Plain data whose numbers and switches may be config values. */
export type Symbolic<Plain> = Plain extends number
  ? number extends Plain
    ? FloatLike
    : Plain
  : Plain extends boolean
    ? BoolLike
    : Plain extends object
      ? { readonly [Key in keyof Plain]: Symbolic<Plain[Key]> }
      : Plain;

export interface TowerDescriptor<Fields extends ConfigGroup> {
  /** The key of config.json without which a checkpoint has no such tower, such as "vision_config". */
  readonly when: string;
  /** Keys are dotted from the top of config.json, whatever the family's `section`. */
  readonly config: Fields;
  readonly pinned?: Readonly<Record<string, PinnedValue | readonly PinnedValue[]>>;
  /** The token that stands for one of its rows in a prompt. */
  placeholder(v: Fields): IntLike;
  /** The tokens that the reference processor, rather than the chat template, puts before and after an item. */
  readonly around?: readonly [before: string, after: string];
  /** All of its tensors; `*` is any text. The text model leaves them alone. */
  readonly tensors: readonly string[];
  /** How a file becomes its input, unless the checkpoint's own processor files say otherwise. */
  processor(v: Fields): Symbolic<Processor>;
  model(v: Fields): BlockOf<typeof towerRole>;
}

export type AnyTower = TowerDescriptor<ConfigGroup>;

export function defineTower<Fields extends ConfigGroup>(tower: TowerDescriptor<Fields>): AnyTower {
  return tower;
}

const towerSchema = z.strictObject({
  when: z.string().regex(/^\w+(\.\w+)*$/, "must be a key of config.json"),
  config: z.record(z.string(), z.unknown()),
  pinned: pinnedSchema,
  placeholder: ofConfig,
  around: z.tuple([z.string(), z.string()]).optional(),
  tensors: z.array(z.string()).min(1),
  processor: ofConfig,
  model: ofConfig,
});

const plain = z.strictObject({ value: z.union([z.string(), z.number(), z.boolean(), z.null()]) });
const token = z.strictObject({ placeholder: option.int });

function dataOf(value: unknown, lower: (value: Value) => Term): Data {
  if (value instanceof Value) return { kind: "term", term: lower(value) };
  if (Array.isArray(value)) return { kind: "array", items: value.map((item) => dataOf(item, lower)) };
  if (typeof value !== "object" || value === null) return { kind: "literal", ...validate(plain, { value }) };
  const given = Object.entries(value).filter(([, entry]) => entry !== undefined);
  return { kind: "object", entries: given.map(([key, entry]) => [key, under(key, () => dataOf(entry, lower))]) };
}

export function evaluateTower(modality: Modality, descriptor: unknown): { tower: Tower; blocks: ReadonlySet<string> } {
  const given = validate(towerSchema, descriptor);
  const config = new Config(given.config as ConfigGroup);
  const v = guarded(given.config as ConfigGroup);
  const lower = (value: Value): Term => configOnly(config.lower(value.node));
  const size = (value: IntLike): Term => lower(Int.of(value));

  const builder = new Builder(config);
  const ends = under("model", () => {
    const model = towerRole.option.safeParse(given.model(v));
    if (!model.success) throw new Mistake("", "must return a tower block");
    const { input, output, rowsPerToken } = model.data.build(builder, undefined);
    return { inputWidth: size(input), outputWidth: size(output), rowsPerToken: size(rowsPerToken) };
  });
  const steps = sortSteps(atLeastInt8(builder.steps));
  const foreign = leaves(steps.declarations).find(({ kind }) => ["state", "experts", "derived"].includes(kind));
  if (foreign)
    throw new Mistake("model", `a tower has no session or expert store, so it can't declare ${foreign.kind}`);
  const tower = {
    modality,
    when: given.when,
    around: given.around,
    tensors: given.tensors,
    processor: under("processor", () => dataOf(given.processor(v), lower)),
    sizes: { placeholder: size(validate(token, { placeholder: given.placeholder(v) }).placeholder), ...ends },
    outline: builder.outline,
    fields: config.fields,
    pins: [...config.pins, ...pinsFrom(given.pinned)],
    ...steps,
  };
  return { tower, blocks: builder.blocks };
}
