// An edit of families/ and the generation that follows it happen whole or not at all.
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";
import { type Changes, render, write } from "./generate.ts";
import { loadFamilies } from "./load.ts";
import { strayFiles } from "./owned.ts";
import { kindOf, removeEmptyFolders } from "./tree.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Answers how to put these files back as they are now. */
function remember(root: string, paths: readonly string[]): () => void {
  const read = (path: string): Buffer | undefined =>
    kindOf(root, path) === "file" ? readFileSync(join(root, path)) : undefined;
  const saved = paths.map((path) => [path, read(path)] as const);
  return () => {
    for (const [path, bytes] of saved) {
      if (bytes && !read(path)?.equals(bytes)) writeAtomically(join(root, path), bytes);
      if (bytes || !read(path)) continue;
      rmSync(join(root, path));
      removeEmptyFolders(root, dirname(path));
    }
  };
}

export async function generateOrUndo(root: string, edit: () => void, undo: () => void): Promise<Changes> {
  let signal: NodeJS.Signals | undefined;
  const hold = (received: NodeJS.Signals): void => {
    signal = received;
  };
  for (const name of SIGNALS) process.on(name, hold);
  let restore = (): void => {};
  try {
    edit();
    const output = render(root, await loadFamilies(root));
    restore = remember(root, [...output.keys(), ...strayFiles(root, output)]);
    const changes = write(root, output);
    // A signal that came during the writes is delivered when the event loop next polls.
    await setImmediate();
    await setImmediate();
    if (signal) throw new Refusal("Interrupted. Nothing was changed.");
    return changes;
  } catch (error) {
    restore();
    undo();
    throw error;
  } finally {
    for (const name of SIGNALS) process.off(name, hold);
    if (signal) process.kill(process.pid, signal === "SIGHUP" ? "SIGTERM" : signal);
  }
}
