// A case's prompt as an engine takes it. Its files go the way that a user's do.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../errors.ts";
import { cells, MODALITIES, type Placed, type Prepared } from "../media/media.ts";
import { placeMedia } from "../media/place.ts";
import { prepareMedia } from "../media/prepare.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { mostTokens, placeholdersOf, towerFor } from "../model/towers.ts";
import type { Settings } from "../settings.ts";
import type { OracleCase } from "./cases.ts";

export interface CasePrompt {
  readonly prompt: readonly number[];
  readonly media: readonly Placed[];
}

/** The processor's config is the case's, since synthetic weights come without one. */
export async function promptOf(
  checkpoint: Checkpoint,
  { folder, expected }: OracleCase,
  settings: Settings = {},
): Promise<CasePrompt> {
  const items: Prepared[] = [];
  for (const { modality, file } of expected.media ?? []) {
    const name = join(folder, file);
    if (!existsSync(name)) throw new Refusal(`${name} is missing, but expected.json lists it.`);
    const [tower, most] = [towerFor(checkpoint, modality), mostTokens(settings, modality)];
    items.push(await prepareMedia({ modality, name, bytes: readFileSync(name) }, tower, folder, most));
  }
  const placeholders = placeholdersOf(checkpoint);
  for (const modality of MODALITIES) {
    const rows = items.filter((item) => item.modality === modality).map(({ layout }) => cells(layout));
    const recorded = expected.prompt_ids.filter((id) => id === placeholders[modality]).length;
    if (rows.length > 0 && rows.reduce((a, b) => a + b) !== recorded)
      throw new Refusal(
        `the ${modality} processor makes ${rows.join(" + ")} tokens, but prompt_ids has ${recorded} of the placeholder, id ${placeholders[modality]}`,
      );
  }
  return placeMedia(expected.prompt_ids, items, placeholders);
}
