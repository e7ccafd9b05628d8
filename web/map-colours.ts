// A colour for each expert, as the pixels of an image with a row for each layer.
import { type AtlasView, GENERAL, UNCERTAIN } from "../gateway/dashboard/views.ts";
import type { ExpertMap } from "./api.ts";

export type Rgb = readonly [number, number, number];

export const TIERS = ["disk", "ram", "vram"] as const;
const TOPIC_COLOURS = 8;
/** A topic's colour is full from this lift on. */
const FULL_LIFT = 8;

/** What the map shows. `only` is a topic's number, GENERAL or UNCERTAIN. */
export interface Picture {
  readonly map: ExpertMap;
  readonly atlas?: AtlasView | undefined;
  readonly only?: number | undefined;
}

/** A CSS variable's name. */
export function topicColour(topic: number): string {
  if (topic === GENERAL) return "general";
  return topic === UNCERTAIN ? "cell" : `topic-${topic % TOPIC_COLOURS}`;
}

/** Reads the theme's variables, which are written as #rrggbb or #rgb. */
export function themeColours(): (name: string) => Rgb {
  const style = getComputedStyle(document.documentElement);
  const known = new Map<string, Rgb>();
  return (name) => {
    let colour = known.get(name);
    if (colour) return colour;
    const hex = style.getPropertyValue(`--${name}`).trim().slice(1);
    const value = Number.parseInt(hex.length === 3 ? hex.replace(/./g, "$&$&") : hex, 16);
    colour = [value >> 16, (value >> 8) & 255, value & 255];
    known.set(name, colour);
    return colour;
  };
}

/** A colour's name, and how much of it to take, from 0 to 1. */
type Shade = (cell: number) => readonly [string, number];

function heatShade({ cells }: ExpertMap): Shade {
  const used = cells.map((entry) => entry & 63).filter((heat) => heat > 0);
  const coolest = used.reduce((least, heat) => Math.min(least, heat), 63);
  const hottest = used.reduce((most, heat) => Math.max(most, heat), 0);
  return (cell) => {
    const entry = cells[cell] ?? 0;
    const [tier, heat] = [entry >> 6, entry & 63];
    const warmth = heat === 0 ? 0 : (heat - coolest + 1) / (hottest - coolest + 1);
    return [TIERS[tier] ?? "disk", tier === 0 ? warmth ** 2 : 0.16 + 0.84 * warmth ** 2];
  };
}

function topicShade(atlas: AtlasView, only: number | undefined): Shade {
  return (cell) => {
    const topic = atlas.topic[cell] ?? UNCERTAIN;
    if (only !== undefined && topic !== only) return ["cell", 0];
    if (topic < 0) return only === undefined ? [topicColour(topic), 1] : ["disk", 1];
    return [topicColour(topic), Math.min(1, 0.45 + (0.55 * Math.log(atlas.lift[cell] ?? 1)) / Math.log(FULL_LIFT))];
  };
}

export function pixelsOf({ map, atlas, only }: Picture): ImageData {
  const colourOf = themeColours();
  const shade = atlas ? topicShade(atlas, only) : heatShade(map);
  const ground = colourOf("cell");
  const image = new ImageData(map.cols, map.rows);
  for (let cell = 0; cell < map.cells.length; cell++) {
    const [name, amount] = shade(cell);
    const colour = colourOf(name);
    for (const channel of [0, 1, 2] as const)
      image.data[cell * 4 + channel] = ground[channel] + (colour[channel] - ground[channel]) * amount;
    image.data[cell * 4 + 3] = 255;
  }
  return image;
}
