import { copyFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { makeFolder } from "../launcher/files.ts";

/** Copies every file beside its place before any takes it, so a full disk leaves the folder as it was. */
export function deliver(from: string, names: readonly string[], out: string): string[] {
  const partial = (name: string): string => join(out, `.${name}.${process.pid}.partial`);
  makeFolder(out);
  try {
    for (const name of names) copyFileSync(join(from, name), partial(name));
    for (const name of names) renameSync(partial(name), join(out, name));
  } finally {
    for (const name of names) rmSync(partial(name), { force: true });
  }
  return names.map((name) => join(out, name));
}
