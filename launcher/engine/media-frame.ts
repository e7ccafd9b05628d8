import type { Placed } from "../media/media.ts";

export function mediaHeader(id: string, { modality, position, grid, layout, values }: Placed): string {
  return ["MEDIA", id, values.byteLength, modality, position, ...grid, ...layout].join(" ");
}
