import { mkdirSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, Refusal } from "../launcher/errors.ts";

/** npm runs scripts in the package's root; INIT_CWD is where the command was typed. */
export function typedPath(path: string): string {
  return resolve(process.env.INIT_CWD ?? "", path);
}

/** Creates the scratch folder if need be, and returns its absolute path. */
export function openScratch(folder: string): string {
  const path = typedPath(folder);
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new Refusal(`Cannot create ${path} (${messageOf(error)}). Choose another folder with --scratch.`);
  }
  // The peer's code runs from here, and anyone can create the default folder first.
  if (process.getuid && statSync(path).uid !== process.getuid()) {
    throw new Refusal(`${path} belongs to another user. Choose a folder of your own with --scratch.`);
  }
  return path;
}
