// A checkpoint's towers. One that can't run has a reason instead, which only a request for it gets to see.
import { Refusal } from "../errors.ts";
import type { FamilyEntry, ModelSizes, TowerSizes } from "../family-table.ts";
import { LIMITS } from "../limits.ts";
import { MODALITIES, type Modality } from "../media/media.ts";
import { type Setting, whole } from "../setting-types.ts";
import type { Settings } from "../settings.ts";
import type { JsonConfig } from "./config-reader.ts";
import { Inventory } from "./declarations.ts";

export interface Tower extends TowerSizes {
  readonly modality: Modality;
  readonly inventory: Inventory;
}

export type Towers = Readonly<Record<Modality, Tower | { readonly refused: string }>>;

const NOUNS: Readonly<Record<Modality, string>> = { image: "images", audio: "audio" };
const DEFAULT_TOKENS: Readonly<Record<Modality, number>> = { image: 2048, audio: 4096 };

function tokensSetting(modality: Modality, meaning: string): Setting<number> {
  return {
    flag: `--${modality}-tokens <N>`,
    help: `${meaning}; by default ${DEFAULT_TOKENS[modality]}, and 0 refuses ${NOUNS[modality]}`,
    ...whole(0, LIMITS.mediaTokens),
    needs: modality,
    isLimit: true,
  };
}

export const TOWER_SETTINGS = {
  imageTokens: tokensSetting("image", "larger images are scaled down to this many tokens"),
  audioTokens: tokensSetting("audio", "the most tokens of one sound"),
} as const;

/** Of one item. */
export function mostTokens(settings: Settings, modality: Modality): number {
  return settings[`${modality}Tokens`] ?? DEFAULT_TOKENS[modality];
}

function describeTower(
  family: FamilyEntry,
  modality: Modality,
  config: JsonConfig,
  text: ModelSizes,
  isStored: (tensor: string) => boolean,
): Tower {
  const entry = family.towers?.[modality];
  if (!entry) throw new Refusal(`The family ${family.id} takes no ${NOUNS[modality]}.`);
  if (!config.has(entry.when))
    throw new Refusal(`${config.path} has no ${entry.when}, so this model takes no ${NOUNS[modality]}.`);
  const inventory = new Inventory(config.path, isStored);
  const sizes = entry.describe(config, inventory);
  inventory.require(
    sizes.outputWidth === text.embedding,
    `the ${modality} tower's rows have ${sizes.outputWidth} values, but the embeddings have ${text.embedding}`,
  );
  inventory.require(
    sizes.placeholder < text.vocabulary,
    `the ${modality} token, ${sizes.placeholder}, is past the vocabulary of ${text.vocabulary}`,
  );
  return { ...sizes, modality, inventory };
}

/** `check` may refuse a tower that the config has. */
export function describeTowers(
  family: FamilyEntry,
  config: JsonConfig,
  text: ModelSizes,
  isStored: (tensor: string) => boolean,
  check: (tower: Tower) => void = () => {},
): Towers {
  const described = (modality: Modality): Towers[Modality] => {
    try {
      const tower = describeTower(family, modality, config.fromTop(), text, isStored);
      check(tower);
      return tower;
    } catch (error) {
      if (error instanceof Refusal) return { refused: error.message };
      throw error;
    }
  };
  return { image: described("image"), audio: described("audio") };
}

/** Those that can run. */
export function towersOf({ towers }: { readonly towers: Towers }): Tower[] {
  return MODALITIES.map((modality) => towers[modality]).filter((tower) => "modality" in tower);
}

export function towerFor({ towers }: { readonly towers: Towers }, modality: Modality): Tower {
  const tower = towers[modality];
  if ("refused" in tower) throw new Refusal(tower.refused);
  return tower;
}

export function placeholdersOf(checkpoint: { readonly towers: Towers }): Partial<Record<Modality, number>> {
  return Object.fromEntries(towersOf(checkpoint).map(({ modality, placeholder }) => [modality, placeholder]));
}
