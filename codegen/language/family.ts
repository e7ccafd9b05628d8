import { z } from "zod";
import { type Capability, type ColibriLaunch, PLATFORMS, type Platform } from "../../launcher/family-table.ts";
import type { ReplySyntax } from "../../launcher/reply-syntax.ts";
import {
  type Action,
  type Containers,
  type Declaration,
  type Family,
  leaves,
  type Pin,
  type Step,
  type StepOver,
  type Term,
} from "../model.ts";
import { type BlockOf, defineRole, option } from "./block.ts";
import { Builder } from "./builder.ts";
import { Config, type ConfigGroup, configOnly } from "./config.ts";
import { type PinnedValue, pinned } from "./fields.ts";
import { guarded } from "./guard.ts";
import { Mistake, under, validate } from "./mistake.ts";
import type { Renaming } from "./renaming.ts";
import { repliesSchema } from "./replies.ts";
import { usualPins } from "./usual-keys.ts";
import type { Int, IntLike } from "./values.ts";

/** A whole model, from token ids to logits. It answers how many ids it reads and how many it scores. */
export const modelRole = defineRole<undefined, { vocabulary: Int; logits: Int }>()("model");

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
  /** Tensors that checkpoints may hold but no block reads; `*` is any text. */
  readonly unused?: readonly string[];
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

const pinnedValue = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const ofConfig = z.custom<(c: ConfigGroup) => unknown>(
  (value) => typeof value === "function",
  "must be a function of the config",
);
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
  pinned: z.record(z.string(), z.union([pinnedValue, z.array(pinnedValue)])).default({}),
  pinUsualKeys: z.union([z.boolean(), z.strictObject({ except: z.array(z.string()) })]).default(false),
  context: ofConfig,
  model: ofConfig,
  unused: z.array(z.string()).default([]),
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
  const builder = new Builder(config);
  if (given.containers) {
    const { renamed, ...containers } = given.containers;
    builder.steps.push({ kind: "containers", ...containers });
    if (renamed) under("containers", () => builder.allowRenaming(renamed));
  }
  const tokens = under("model", () => {
    const model = modelRole.option.safeParse(given.model(c));
    if (!model.success) throw new Mistake("", "must return a model block, such as decoder({ … })");
    const { vocabulary, logits } = model.data.build(builder, undefined);
    return { vocabulary: size(vocabulary), logits: size(logits) };
  });
  for (const pattern of given.unused) under("unused", () => builder.unused(pattern));

  const declarations = select(builder.steps, (step): step is Declaration => !isAction(step));
  return {
    file,
    id: given.id,
    modelTypes: given.modelTypes,
    defaultModel: given.defaultModel,
    binary: given.binary ?? `coli-${given.id}`,
    historyName: given.historyName ?? given.id,
    unverified: given.unverified,
    platforms: given.unverified ? [] : given.platforms,
    capabilities: capabilitiesOf(leaves(declarations), given.replies),
    blocks: [...builder.blocks].sort(),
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
    forward: select(builder.steps, isAction),
  };
}

function pinsOf({ pinned: given, pinUsualKeys }: z.output<typeof descriptorSchema>, config: Config): Pin[] {
  const own = Object.entries(given).map(([key, allowed]) => under("pinned", () => pinned(allowed, key).pin));
  const pins = [...STORAGE_PINS, ...config.pins, ...own];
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

function isAction(step: Declaration | Action): step is Action {
  return step.kind === "call" || step.kind === "note";
}

/** The steps of one sort, in the loops and branches that hold any. */
function select<Leaf extends Declaration | Action>(
  steps: readonly Step[],
  keep: (step: Declaration | Action) => step is Leaf,
): StepOver<Leaf>[] {
  return steps.flatMap((step): StepOver<Leaf>[] => {
    if (step.kind === "layers") return [{ ...step, body: select(step.body, keep) }];
    if (step.kind !== "branch") return keep(step) ? [step] : [];
    const [yes, no] = [select(step.yes, keep), select(step.no, keep)];
    if (yes.length > 0) return [{ ...step, yes, no }];
    const condition: Term = { kind: "apply", type: "bool", op: "!", args: [step.condition] };
    return no.length > 0 ? [{ kind: "branch", condition, yes: no, no: [] }] : [];
  });
}

/** A capability is true because of the blocks and the syntax that were declared, never because a descriptor says so. */
function capabilitiesOf(declarations: readonly Declaration[], { thinking, tools }: ReplySyntax = {}): Capability[] {
  const streams = declarations.some(({ kind }) => kind === "experts");
  const truncates = declarations.every((step) => step.kind !== "state" || step.extent === "context");
  const optional = [
    truncates && "truncate",
    streams && "stream-experts",
    !!thinking && "thinking",
    !!tools && "tools",
  ] as const;
  return ["text", "quantize", "snapshot", ...optional.filter((capability) => capability !== false)];
}
