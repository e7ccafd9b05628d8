// Puts a draft's model together with the rest of a descriptor.
import {
  type Choices,
  call,
  chosen,
  code,
  doubtsOf,
  type Field,
  fieldsOf,
  fromBlocks,
  literal,
  number,
  options,
} from "./code.ts";
import type { Draft } from "./draft.ts";
import { isPartial, maxPositions, ropeDefaults, ropeField } from "./matchers/positions.ts";
import { type Pins, pinsOf } from "./pins.ts";
import { type Parts, type Printing, printDescriptor } from "./print.ts";

export interface Identity {
  readonly id: string;
  readonly modelType: string;
  readonly defaultModel: string;
  /** Why, if it is. */
  readonly unverified?: string | undefined;
}

/** What `commonConfig` reads. The model must read all but the last two from the same keys. */
const COMMON = Object.entries({
  vocabulary: "vocab_size",
  hidden: "hidden_size",
  layers: "num_hidden_layers",
  heads: "num_attention_heads",
  kvHeads: "num_key_value_heads",
  headDim: "head_dim",
  eps: "rms_norm_eps",
  maxPositions: "max_position_embeddings",
  tied: "tie_word_embeddings",
  attentionBias: "attention_bias",
});

function commonPart({ keys }: Draft, fields: readonly Field[]): Parts["common"] {
  const found = COMMON.map(([name, key]) => fields.find((field) => field.name === name && `${field.keys}` === key));
  const rope = ropeField(keys);
  if (found.slice(0, -2).includes(undefined) || !rope.isPlain || !keys.get("rms_norm_eps")) return undefined;
  const defaults = {
    eps: number(keys.number("rms_norm_eps")),
    ...ropeDefaults(keys),
    partialRope: isPartial(keys) ? "true" : undefined,
  };
  return {
    spread: call(fromBlocks("common-config", "commonConfig"), options(defaults)),
    fields: [rope, ...found.filter((field) => field !== undefined)],
  };
}

export function readsOf({ keys, layers, model }: Draft, choices: Choices): { fields: Field[]; pins: Pins } {
  const fields = fieldsOf([model, maxPositions(keys).field ?? ""], choices);
  const pins = pinsOf(keys, layers, fields);
  const absent = doubtsOf(model, choices)
    .flatMap((doubt) => Object.entries(chosen(doubt, choices).pins ?? {}))
    .filter(([key]) => !keys.values.has(key));
  return { fields, pins: { ...pins, values: { ...pins.values, ...Object.fromEntries(absent) } } };
}

/** Not yet formatted. A probe reads what any candidate reads, and so pins nothing. */
export function descriptorText(draft: Draft, identity: Identity, printing: Printing): string {
  const { keys, model, unused } = draft;
  const { fields, pins } = readsOf(draft, printing.choices);
  const pinned = printing.probed ? [] : Object.entries(pins.values).map(([key, value]) => [key, literal(value)]);
  const usual = pins.free.length > 0 ? options({ except: literal(pins.free) }) : "true";
  const { field: max, tokens } = maxPositions(keys);
  const parts: Parts = {
    head: {
      id: literal(identity.id),
      modelTypes: literal([identity.modelType]),
      defaultModel: literal(identity.defaultModel),
      unverified: identity.unverified && literal(identity.unverified),
      section: keys.section && literal(keys.section),
    },
    common: commonPart(draft, fields),
    guards: pins.guards,
    middle: {
      pinned: pinned.length > 0 ? options(Object.fromEntries(pinned)) : undefined,
      pinUsualKeys: printing.probed ? undefined : usual,
      context: max ? code`(c) => ({ default: 4096, max: ${max} })` : `() => ({ default: ${tokens}, max: 2 ** 17 })`,
    },
    model,
    tail: { unused: unused.length > 0 ? literal(unused) : undefined },
  };
  return printDescriptor(parts, printing);
}
