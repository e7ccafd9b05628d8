// The descriptor language. Blocks are imported one by one, from "coli/blocks/NAME".

export { z } from "zod";
export { LAYOUT, LIMITS } from "../launcher/limits.ts";
export { CENTRED_COLOURS, CLIP_COLOURS } from "../launcher/media/processor.ts";
export type { ReplySyntax, ThinkingSyntax, ToolSyntax } from "../launcher/reply-syntax.ts";
export { type Block, type BlockOf, defineBlock, defineRole, option } from "./language/block.ts";
export type { Builder, Random, Tensor } from "./language/builder.ts";
export { type Descriptor, defineFamily, modelRole } from "./language/family.ts";
export {
  type ChoiceField,
  choice,
  count,
  type FlagField,
  type FloatField,
  flag,
  float,
  type IntField,
  IntsField,
  int,
  ints,
  isNull,
  isSet,
  type LayerKindsField,
  layerKinds,
  type Pinned,
  pinned,
} from "./language/fields.ts";
export {
  type Arguments,
  type Handle,
  kernel,
  LOGITS,
  listOf,
  type Matrix,
  type Rows,
  struct,
} from "./language/kernel.ts";
export { defineTower, type Symbolic, type TowerDescriptor, towerRole } from "./language/tower.ts";
export {
  Bool,
  type BoolLike,
  expert,
  Float,
  type FloatLike,
  Int,
  type IntLike,
  layer,
  primeSum,
} from "./language/values.ts";
