import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Gpu } from "../backends/devices.ts";
import { Refusal } from "../errors.ts";
import type { FamilyEntry, ModelSizes } from "../family-table.ts";
import { readJsonObject } from "../files.ts";
import { type Drives, ONE_DRIVE } from "../streaming/drives.ts";
import { JsonConfig } from "./config-reader.ts";
import { type HeadChoice, Inventory, type Weight } from "./declarations.ts";
import type { Format, Scaled } from "./formats.ts";
import { PublishedFormats } from "./published-formats.ts";
import { findShards, type Shard } from "./shards.ts";
import { StoredFormats } from "./stored-formats.ts";
import { describeTowers, type Towers } from "./towers.ts";

/** A config, understood by its family. */
export interface Described {
  readonly family: FamilyEntry;
  readonly sizes: ModelSizes;
  readonly inventory: Inventory;
}

export interface Checkpoint extends Described {
  readonly folder: string;
  readonly drives: Drives;
  /** Those that the settings chose for it, as they were when it was opened. */
  readonly gpus?: readonly Gpu[];
  /** The inventory with the draft head that the checkpoint stores. */
  withHead(): Inventory;
  readonly towers: Towers;
  /** All that the engine would open. */
  shards(): Shard[];
  shardOf(weight: Weight): Shard | undefined;
  isStored(tensor: string): boolean;
  /** Without the shards' headers, the formats are what config.json implies. */
  readonly hasHeaders: boolean;
  /** In those headers. */
  readonly tensorCount: number;
  storedFormat(weight: Weight): Format | Scaled;
}

/** The one place where a model meets its family. The match is exact, and there is no default. */
export function familyOf(families: readonly FamilyEntry[], config: JsonConfig): FamilyEntry {
  const { value } = config.find("model_type");
  const family =
    typeof value === "string" && families.find(({ modelTypes }) => modelTypes.includes(value.trim().toLowerCase()));
  if (family) return family;
  const cause = value === undefined ? "model_type is missing" : `unknown model_type ${JSON.stringify(value)}`;
  const known = families.flatMap(({ modelTypes }) => modelTypes).sort();
  throw new Refusal(`${config.path}: ${cause}. Known: ${known.join(", ")}. \`coli-gen family add\` adds another.`);
}

export function describeConfig(
  family: FamilyEntry,
  config: JsonConfig,
  isStored: (tensor: string) => boolean,
  head?: HeadChoice,
): Described {
  const inventory = new Inventory(config.path, isStored, head);
  return { family, inventory, sizes: family.describe(config, inventory) };
}

export function readConfig(folder: string): JsonConfig {
  const path = join(folder, "config.json");
  return new JsonConfig(path, readJsonObject(path));
}

/** Needs only the folder's config.json; the shards' headers, where they are there, make the formats certain. */
export function openCheckpoint(families: readonly FamilyEntry[], folder: string, drives = ONE_DRIVE): Checkpoint {
  const config = readConfig(folder);
  const family = familyOf(families, config);
  const { meta, overrides: overrideFolder } = family.companions;
  const metaPath = meta && join(folder, meta);
  if (metaPath && existsSync(metaPath)) config.fallBackOn(new JsonConfig(metaPath, readJsonObject(metaPath)));
  const folders = [folder, ...drives.dirs];
  const stored = new StoredFormats(folders);
  const described = describeConfig(family, config, (tensor) => stored.has(tensor));
  const overrides = overrideFolder ? new StoredFormats(folders, overrideFolder) : undefined;
  const published = new PublishedFormats(config);
  const towers = describeTowers(
    family,
    config,
    described.sizes,
    (tensor) => stored.has(tensor),
    ({ modality, inventory }) => {
      const missing =
        !stored.isEmpty && inventory.weights.find((weight) => !(overrides?.shardOf(weight) ?? stored.shardOf(weight)));
      if (missing)
        throw new Refusal(
          `${folder} lacks its ${modality} tower: tensor ${missing.view.name} is missing. Use the whole checkpoint.`,
        );
    },
  );
  let withHead: Inventory | undefined;
  return {
    ...described,
    withHead: () => (withHead ??= describeConfig(family, config, (tensor) => stored.has(tensor), "stored").inventory),
    towers,
    folder,
    drives,
    shards: () => [...findShards(folders), ...(overrideFolder ? findShards(folders, overrideFolder) : [])],
    shardOf: (weight) => overrides?.shardOf(weight) ?? stored.shardOf(weight),
    isStored: (tensor) => stored.has(tensor),
    hasHeaders: !stored.isEmpty,
    tensorCount: stored.count + (overrides?.count ?? 0),
    storedFormat: (weight) => overrides?.formatOf(weight) ?? stored.formatOf(weight) ?? published.formatOf(weight),
  };
}
