import { existsSync } from "node:fs";
import { messageOf } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { log } from "../output.ts";
import type { Settings } from "../settings.ts";
import { historyFiles } from "./history-path.ts";
import { engineId, readUsage } from "./usage-file.ts";

export interface History {
  /** The first of the files that have counts. */
  readonly path: string;
  /** By layer, then expert. */
  readonly usage: ReadonlyMap<number, readonly number[]>;
}

/** The sum of a model's history files. One that can't be used is reported and left out. */
export function savedUsage(
  { folder, family, inventory }: Checkpoint,
  settings: Settings,
  report = (problem: string): void => log(`${problem} The plan leaves this one out.`),
): History | undefined {
  if (settings.usage === false) return undefined;
  const shape = {
    layers: inventory.layers,
    experts: Math.max(0, ...inventory.expertLayers.map(({ count }) => count)),
    engine: engineId(family.historyName),
  };
  const usage = new Map<number, number[]>();
  let first: string | undefined;
  for (const path of Object.values(historyFiles(folder, settings)).filter(existsSync)) {
    try {
      for (const [layer, counts] of readUsage(path, shape)) {
        usage.set(
          layer,
          Array.from(counts, (count, expert) => count + (usage.get(layer)?.[expert] ?? 0)),
        );
        first ??= path;
      }
    } catch (error) {
      report(messageOf(error));
    }
  }
  return first === undefined ? undefined : { path: first, usage };
}
