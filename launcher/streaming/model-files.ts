import { statSync } from "node:fs";
import { join } from "node:path";
import type { Checkpoint } from "../model/checkpoint.ts";

export interface ModelFile {
  readonly path: string;
  readonly bytes: number;
}

/** The shards that are there, and their copies in the mirrors. The engine judges what is damaged when it loads. */
export function modelFiles({ shards, drives: { mirrors, weights } }: Checkpoint): ModelFile[] {
  try {
    const paths = shards().flatMap(({ name, path }) =>
      [path, ...mirrors.map((mirror) => join(mirror, name))].filter((_, drive) => weights[drive] !== 0),
    );
    const files = paths.map((path) => ({ path, bytes: statSync(path, { throwIfNoEntry: false })?.size ?? 0 }));
    return files.filter(({ bytes }) => bytes > 0);
  } catch {
    return [];
  }
}
