// In a prompt, the rows of an image or a sound have negative ids that are made from its content. So all that compares
// prompts, in the launcher and in the engine, tells two of them apart without knowing of them.
import { createHash } from "node:crypto";
import { Refusal } from "../errors.ts";
import { cells, type Modality, type Placed, type Prepared } from "./media.ts";

function idsOf({ modality, grid, layout, values }: Prepared): Int32Array {
  const digest = createHash("sha256").update(`${modality} ${grid} ${layout}\n`).update(values).digest();
  const ids = new Int32Array(cells(layout));
  const stream = createHash("shake128", { outputLength: ids.byteLength }).update(digest).digest();
  return ids.map((_, row) => stream.readInt32LE(4 * row) | (1 << 31));
}

/** `ids` has one placeholder for each item, in order. Each gives way to its item's rows. */
export function placeMedia(
  ids: readonly number[],
  items: readonly Prepared[],
  placeholders: Partial<Record<Modality, number>>,
): { prompt: number[]; media: Placed[] } {
  const prompt: number[] = [];
  const media: Placed[] = [];
  const waiting = new Map<number | undefined, Prepared[]>();
  for (const item of items.toReversed()) {
    const id = placeholders[item.modality];
    waiting
      .set(id, waiting.get(id) ?? [])
      .get(id)
      ?.push(item);
  }
  const mismatch = (id: number | undefined): Refusal => {
    const given = items.filter(({ modality }) => placeholders[modality] === id);
    const found = ids.filter((each) => each === id).length;
    return new Refusal(
      `The prompt has ${found} of the ${given[0]?.modality} placeholder, id ${id}, but needs ${given.length}: one for each file.`,
    );
  };
  for (const id of ids) {
    if (!waiting.has(id)) {
      prompt.push(id);
      continue;
    }
    const item = waiting.get(id)?.pop();
    if (!item) throw mismatch(id);
    media.push({ ...item, position: prompt.length });
    for (const row of idsOf(item)) prompt.push(row);
  }
  for (const [id, left] of waiting) if (left.length > 0) throw mismatch(id);
  return { prompt, media };
}

/** The prompt as the reference has it: a placeholder for each row. */
export function plainIds(
  prompt: readonly number[],
  media: readonly Placed[],
  placeholders: Partial<Record<Modality, number>>,
): number[] {
  const ids = [...prompt];
  for (const { modality, position, layout } of media)
    ids.fill(placeholders[modality] as number, position, position + cells(layout));
  return ids;
}
