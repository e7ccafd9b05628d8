// From the ids of a text, in which a template has written placeholders, to those that the reference processor gives.
import { Refusal } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { towerFor } from "../model/towers.ts";
import type { ContentPart } from "../text/chat-format.ts";
import type { TextCodec } from "../text/tokenizer.ts";
import { MODALITIES, type Prepared } from "./media.ts";

type Item = Pick<Prepared, "modality" | "original">;

export function templatePart({ modality, original }: Item): ContentPart {
  return { type: modality, ...original };
}

/** Adds the markers that some processors put around each item. `template` names the one that wrote the text, if any did. */
export function withMarkers(
  ids: readonly number[],
  items: readonly Item[],
  { checkpoint, codec, template }: { checkpoint: Checkpoint; codec: TextCodec; template: string | undefined },
): number[] {
  const spans = new Map<number, number[]>();
  for (const modality of MODALITIES) {
    const files = items.filter((item) => item.modality === modality).length;
    if (files === 0) continue;
    const { placeholder, around = [] } = towerFor(checkpoint, modality);
    const written = ids.filter((id) => id === placeholder).length;
    if (template !== undefined && written !== files)
      throw new Refusal(
        `${template} wrote ${written} of the ${modality} placeholder, id ${placeholder}, for ${files} ${modality} ${files === 1 ? "file" : "files"}. Use the model's own template, and send files in the user's messages.`,
      );
    const [before = [], after = []] = around.map((text) => codec.encodePieces([{ text, plain: false }]));
    spans.set(placeholder, [...before, placeholder, ...after]);
  }
  return ids.flatMap((id) => spans.get(id) ?? id);
}
