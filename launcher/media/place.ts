// In a prompt, the rows of an image or a sound have negative ids that are made from its content. So all that compares
// prompts, in the launcher and in the engine, tells two of them apart without knowing of them.
import { createHash } from "node:crypto";
import { Refusal } from "../errors.ts";
import { cells, type Modality, type Placed, type Prepared } from "./media.ts";

export function idsOf({ modality, grid, layout, values }: Prepared): Int32Array {
  const digest = createHash("sha256").update(`${modality} ${grid} ${layout}\n`).update(values).digest();
  const ids = new Int32Array(cells(layout));
  const stream = createHash("shake128", { outputLength: ids.byteLength }).update(digest).digest();
  return ids.map((_, row) => stream.readInt32LE(4 * row) | (1 << 31));
}

type Placeholders = Partial<Record<Modality, number>>;
type Rows = Pick<Prepared, "modality" | "layout">;

/** Whether the prompt has a placeholder for each of the items' rows, rather than for each item. */
function areExpanded(ids: readonly number[], placeholder: number | undefined, items: readonly Rows[]): boolean {
  const found = ids.filter((id) => id === placeholder).length;
  const rows = items.reduce((sum, { layout }) => sum + cells(layout), 0);
  if (found === items.length || found === rows) return found !== items.length;
  throw new Refusal(
    `The prompt has ${found} of the ${items[0]?.modality} placeholder, id ${placeholder}, but needs ${items.length}: one for each file. Or give ${rows}: one for each of their tokens.`,
  );
}

/** As `placeMedia`, for items whose ids are known. */
export function placeRows<Item extends Rows>(
  ids: readonly number[],
  items: readonly Item[],
  placeholders: Placeholders,
  rowIds: (item: Item) => Int32Array,
): { prompt: number[]; media: (Item & { position: number })[] } {
  const waiting = new Map(
    items.map(({ modality }) => {
      const id = placeholders[modality];
      return [id, items.filter((item) => placeholders[item.modality] === id)];
    }),
  );
  const expanded = new Set([...waiting].flatMap(([id, group]) => (areExpanded(ids, id, group) ? [id] : [])));
  const prompt: number[] = [];
  const media: (Item & { position: number })[] = [];
  for (let at = 0; at < ids.length; ) {
    const id = ids[at] as number;
    const item = waiting.get(id)?.shift();
    const taken = item && expanded.has(id) ? cells(item.layout) : 1;
    if (item && ids.slice(at, at + taken).some((each) => each !== id))
      throw new Refusal(`The ${item.modality} at position ${at} takes ${taken} placeholders in a row, id ${id}.`);
    if (item) media.push({ ...item, position: prompt.length });
    for (const row of item ? rowIds(item) : [id]) prompt.push(row);
    at += taken;
  }
  return { prompt, media };
}

/** `ids` has one placeholder for each item, in order, or one for each row as the reference's have. They give way to the rows. */
export function placeMedia(
  ids: readonly number[],
  items: readonly Prepared[],
  placeholders: Placeholders,
): { prompt: number[]; media: Placed[] } {
  return placeRows(ids, items, placeholders, idsOf);
}

/** The prompt as the reference has it: a placeholder for each row. */
export function plainIds(prompt: readonly number[], media: readonly Placed[], placeholders: Placeholders): number[] {
  const ids = [...prompt];
  for (const { modality, position, layout } of media)
    ids.fill(placeholders[modality] as number, position, position + cells(layout));
  return ids;
}
