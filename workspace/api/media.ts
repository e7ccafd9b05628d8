// Images and sounds in a session. Their rows have negative ids, which are made from their content.
import { cells, type Modality, type Placed, type Prepared } from "../../launcher/media/media.ts";
import { ColiError } from "./error.ts";

/** A file that is ready for the engine that made it. */
export interface Media {
  readonly type: Modality;
  /** What stands for it among a prompt's ids. They are negative, and the same for the same content. */
  readonly ids: readonly number[];
}

export interface Item extends Prepared {
  readonly ids: readonly number[];
}

/** What an engine's `Media` stand for, as long as the caller has them. */
export class Items {
  readonly #items = new WeakMap<Media, Item>();

  add(item: Item): Media {
    const media = Object.freeze({ type: item.modality, ids: Object.freeze(item.ids) });
    this.#items.set(media, item);
    return media;
  }

  of(media: Media, name: string): Item {
    const item = this.#items.get(media);
    if (item) return item;
    throw new ColiError("refused", `${name} is not what this engine's \`image\` or \`audio\` has made.`);
  }
}

/** Finds the items whose ids the tokens have. Unless they must be `whole`, the last may be cut short. */
export function locate(tokens: readonly number[], items: readonly Item[], whole: boolean): (Item & Placed)[] {
  const found: (Item & Placed)[] = [];
  for (let position = 0; position < tokens.length; position++) {
    if ((tokens[position] as number) >= 0) continue;
    const begun = items.filter(({ ids }) => ids[0] === tokens[position]);
    const item = begun.find(({ ids }) => ids.every((id, row) => id === (tokens[position + row] ?? (whole ? 0 : id))));
    if (!item) {
      const cause = begun[0]
        ? `image or a sound that is cut short. It takes ${begun[0].ids.length} ids in a row`
        : "image or a sound that the session doesn't have. Give it in the option media";
      throw new ColiError("refused", `The token id at position ${position} is negative, as those of an ${cause}.`);
    }
    found.push({ ...item, position });
    position += item.ids.length - 1;
  }
  return found;
}

/** An item within the `kept` tokens, which the engine won't read again, goes without its values. */
export function toSend(items: readonly Placed[], length: number, kept: number): Placed[] {
  return items
    .filter(({ position }) => position < length)
    .map((item) => (item.position + cells(item.layout) <= kept ? { ...item, values: new Float32Array() } : item));
}
