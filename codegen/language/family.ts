import { z } from "zod";
import { type Capability, type ColibriLaunch, PLATFORMS, type Platform } from "../../launcher/family-table.ts";
import { MODALITIES, type Modality } from "../../launcher/media/media.ts";
import type { ReplySyntax } from "../../launcher/reply-syntax.ts";
import { type Containers, type Declaration, type Family, leaves, type Pin, type Step, type Term } from "../model.ts";
import { type BlockOf, defineRole, option } from "./block.ts";
import { Builder } from "./builder.ts";
import { Config, type ConfigGroup, configOnly } from "./config.ts";
import { type PinnedValue, pinned } from "./fields.ts";
import { guarded } from "./guard.ts";
import { Mistake, under, validate } from "./mistake.ts";
import { ofConfig, pinnedSchema, pinsFrom, sortSteps } from "./program.ts";
import type { Renaming } from "./renaming.ts";
import { repliesSchema } from "./replies.ts";
import { type AnyTower, evaluateTower } from "./tower.ts";
import { usualPins } from "./usual-keys.ts";
import { Int, type IntLike } from "./values.ts";

/**
 * A whole model, from token ids to logits. It answers how many ids it reads and how many it scores and, if it takes
 * the rows of towers in place of embeddings, their width.
 */
export const modelRole = defineRole<{ towers: boolean }, { vocabulary: Int; logits: Int; embedding?: Int }>()("model");

export interface Descriptor<Fields extends ConfigGroup> {
  /** Also the name of the descriptor's file. */
  readonly id: string;
  /** The values of `model_type` in config.json that this family runs. */
  readonly modelTypes: readonly string[];
  /** A Hugging Face id. */
  readonly defaultModel: string;
  /** Why no oracle case vouches for it yet. It builds and runs, with a warning, but is shipped for no platform. */
  readonly unverified?: string;
  /** @default "coli-ID" */
  readonly binary?: string;
  /** Marks the usage histories of its models: the name of Colibrì's engine for them, if that differs. @default the id */
  readonly historyName?: string;
  /** @default all */
  readonly platforms?: readonly Platform[];
  /** An object in config.json, such as "text_config", whose keys come before those at the top. */
  readonly section?: string;
  readonly config: Fields;
  /** Config keys that would change the arithmetic, with the values that are implemented. */
  readonly pinned?: Readonly<Record<string, PinnedValue | readonly PinnedValue[]>>;
  /** Refuses a window, factor, cap or the like under its usual key, unless the descriptor reads or pins that key. */
  readonly pinUsualKeys?: boolean | { readonly except: readonly string[] };
  readonly context: (c: Fields) => { readonly default: IntLike; readonly max: IntLike };
  readonly model: (c: Fields) => BlockOf<typeof modelRole>;
  /** What turns images and audio into rows of the prompt. Each is a `defineTower({ … })`. */
  readonly towers?: Readonly<Partial<Record<Modality, AnyTower>>>;
  /** Tensors that checkpoints may hold but no block reads; `*` is any text. */
  readonly unused?: readonly string[];
  /** For the family table: why the draft head of its checkpoints isn't run, or only part of it. */
  readonly draftHeadNote?: string;
  /** A Jinja file beside the descriptor, for checkpoints that have no template of their own. */
  readonly chat?: { readonly template: string };
  /** How its models mark their thinking and write tool calls. */
  readonly replies?: ReplySyntax;
  /** The pattern that splits text into words, in Rust's syntax, for a tokenizer published without tokenizer.json. */
  readonly tokenizer?: { readonly split: string };
  readonly colibri?: ColibriLaunch;
  /** What only the family tells about Colibrì's containers of it. */
  readonly containers?: Partial<Containers> & { readonly renamed?: Renaming };
}

export function defineFamily<Fields extends ConfigGroup>(descriptor: Descriptor<Fields>): Descriptor<Fields> {
  return descriptor;
}

export const familyId = z
  .string()
  .max(48)
  .regex(/^[a-z][a-z0-9]*([-_.][a-z0-9]+)*$/, "must be lower-case words joined by - or _, starting with a letter")
  .refine(
    (id) => !/^(con|prn|aux|nul|(com|lpt)\d)(\.|$)/.test(id),
    "is a device on Windows, where no file can have it",
  );
export const modelType = z
  .string()
  .max(64)
  .regex(/^[a-z0-9][a-z0-9_.-]*$/, "must be lower-case letters, digits, _, - or .");

const fileName = z.string().regex(/^\w[\w.-]*$/, "must be a name in the checkpoint's folder");
const distinct = (items: readonly string[]): boolean => new Set(items).size === items.length;

const descriptorSchema = z.strictObject({
  id: familyId,
  modelTypes: z.array(modelType).min(1).refine(distinct, "lists a type twice"),
  defaultModel: z.string().regex(/^\w[\w.-]*(\/\w[\w.-]*)?$/, "must be a Hugging Face id, such as owner/name"),
  unverified: z.string().min(1).optional(),
  binary: familyId.optional(),
  historyName: modelType.optional(),
  platforms: z
    .array(z.enum(PLATFORMS))
    .refine(distinct, "lists a platform twice")
    .default([...PLATFORMS]),
  section: z.string().regex(/^\w+$/, "must be a key of config.json").optional(),
  config: z.record(z.string(), z.unknown()),
  pinned: pinnedSchema,
  pinUsualKeys: z.union([z.boolean(), z.strictObject({ except: z.array(z.string()) })]).default(false),
  context: ofConfig,
  model: ofConfig,
  towers: z.partialRecord(z.enum(MODALITIES), z.unknown()).default({}),
  unused: z.array(z.string()).default([]),
  draftHeadNote: z.string().min(1).optional(),
  chat: z
    .strictObject({ template: z.string().regex(/^\w[\w.-]*\.jinja$/, "must name a .jinja file in families/") })
    .optional(),
  replies: repliesSchema.optional(),
  tokenizer: z.strictObject({ split: z.string().min(1) }).optional(),
  colibri: z
    .strictObject({
      context: z
        .string()
        .regex(/^(CTX_MAX|\w+_MAXT)$/, "must be CTX_MAX, or end in _MAXT")
        .optional(),
      chatRecords: z.string().regex(/^\w+$/, "must be one word").optional(),
    })
    .optional(),
  containers: z
    .strictObject({
      nibbles: z.enum(["offset", "signed", "planar"]).default("offset"),
      overrides: fileName.optional(),
      meta: fileName.optional(),
      renamed: z
        .strictObject({
          when: option.name,
          names: z.record(z.string(), z.union([option.name, z.tuple([option.name, option.name])])),
        })
        .optional(),
    })
    .optional(),
});

/** The quantisation that storage reads, whatever the family. */
const STORAGE_PINS = [
  pinned(["fp8", "compressed-tensors"], "quantization_config.quant_method"),
  pinned("e4m3", "quantization_config.fmt"),
  pinned("mxfp4-pack-quantized", "quantization_config.format"),
].map(({ pin }) => pin);

const contextSchema = z.strictObject({ default: option.size, max: option.size });

/** Evaluates a descriptor, once, into the plain data that everything else is generated from. */
export function evaluateFamily(descriptor: unknown, file: string, readTemplate: (name: string) => string): Family {
  if (descriptor === undefined) throw new Mistake("export default", "is missing; it must be defineFamily({ … })");
  const given = validate(descriptorSchema, descriptor);
  const config = new Config(given.config as ConfigGroup);
  const c = guarded(given.config as ConfigGroup);
  const size = (value: Int): Term => configOnly(config.lower(value.node));

  const context = under("context", () => {
    const limits = validate(contextSchema, given.context(c));
    return { defaultContext: size(limits.default), maxContext: size(limits.max) };
  });
  const towers = MODALITIES.filter((modality) => given.towers[modality] !== undefined).map((modality) =>
    under(`towers.${modality}`, () => evaluateTower(modality, given.towers[modality])),
  );
  const builder = new Builder(config);
  if (given.containers) {
    const { renamed, ...containers } = given.containers;
    builder.steps.push({ kind: "containers", ...containers });
    if (renamed) under("containers", () => builder.allowRenaming(renamed));
  }
  const tokens = under("model", () => {
    const model = modelRole.option.safeParse(given.model(c));
    if (!model.success) throw new Mistake("", "must return a model block, such as decoder({ … })");
    const { vocabulary, logits, embedding } = model.data.build(builder, { towers: towers.length > 0 });
    if (towers.length > 0 && !embedding) throw new Mistake("", `${model.data.name} takes no rows from towers`);
    return { vocabulary: size(vocabulary), logits: size(logits), embedding: size(embedding ?? Int.of(0)) };
  });
  for (const { tower } of towers)
    for (const pattern of tower.tensors) under(`towers.${tower.modality}.tensors`, () => builder.unused(pattern));
  for (const pattern of given.unused) under("unused", () => builder.unused(pattern));

  const { declarations, forward } = sortSteps(builder.steps);
  return {
    file,
    id: given.id,
    modelTypes: given.modelTypes,
    defaultModel: given.defaultModel,
    binary: given.binary ?? `coli-${given.id}`,
    historyName: given.historyName ?? given.id,
    unverified: given.unverified,
    draftHeadNote: given.draftHeadNote,
    platforms: given.unverified ? [] : given.platforms,
    capabilities: [
      ...capabilitiesOf(leaves(declarations), given.replies),
      ...towers.map(({ tower }) => tower.modality),
    ],
    blocks: [...new Set([...builder.blocks, ...towers.flatMap(({ blocks }) => [...blocks])])].sort(),
    outline: builder.outline,
    section: given.section,
    layerKeys: layerKeysOf(builder.steps, config, given.section),
    chat: given.chat && { ...given.chat, source: readTemplate(given.chat.template) },
    replies: given.replies,
    tokenizer: given.tokenizer,
    colibri: given.colibri,
    companions: { overrides: given.containers?.overrides, meta: given.containers?.meta },
    fields: config.fields,
    pins: pinsOf(given, config),
    sizes: { ...tokens, ...context },
    declarations,
    forward,
    towers: towers.map(({ tower }) => tower),
  };
}

function pinsOf({ pinned: given, pinUsualKeys }: z.output<typeof descriptorSchema>, config: Config): Pin[] {
  const pins = [...STORAGE_PINS, ...config.pins, ...pinsFrom(given)];
  if (!pinUsualKeys) return pins;
  const known = [...config.fields, ...pins].flatMap((each) => ("keys" in each ? each.keys : []));
  return [...pins, ...usualPins([...known, ...(pinUsualKeys === true ? [] : pinUsualKeys.except)])];
}

function layerKeysOf(steps: readonly Step[], config: Config, section?: string): readonly string[] {
  const count = steps.find((step) => step.kind === "layers")?.count;
  const field = config.fields.find(({ name }) => count?.kind === "field" && name === count.name);
  const keys = field && field.kind !== "derived" ? field.keys : [];
  return section ? [...keys.map((key) => `${section}.${key}`), ...keys] : keys;
}

/** A capability is true because of the blocks and the syntax that were declared, never because a descriptor says so. */
function capabilitiesOf(declarations: readonly Declaration[], { thinking, tools }: ReplySyntax = {}): Capability[] {
  const streams = declarations.some(({ kind }) => kind === "experts");
  const truncates = declarations.every((step) => step.kind !== "state" || step.extent === "context");
  const optional = [
    truncates && "truncate",
    streams && "stream-experts",
    declarations.some(({ kind }) => kind === "head") && "draft-head",
    !!thinking && "thinking",
    !!tools && "tools",
  ] as const;
  return ["text", "quantize", "snapshot", ...optional.filter((capability) => capability !== false)];
}
