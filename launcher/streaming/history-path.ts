// Where a model's usage history lies.
import { existsSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { absolutePath } from "../hub/environment.ts";
import type { Settings } from "../settings.ts";
import { sha256 } from "../sha256.ts";

type Place = Pick<Settings, "usage">;

/** What this user's runs learn and can't keep beside a model. */
export function stateFolder(): string {
  const { XDG_STATE_HOME: given, LOCALAPPDATA: windows } = process.env;
  if (given && isAbsolute(given)) return join(given, "coli");
  if (process.platform === "win32") return join(windows || join(homedir(), "AppData", "Local"), "coli");
  return join(homedir(), process.platform === "darwin" ? "Library/Application Support" : ".local/state", "coli");
}

/** A save replaces the file, so it must go to a link's target, which may not exist yet. */
export function linkTarget(given: string): string {
  const path = absolutePath(given);
  if (existsSync(path)) return realpathSync(path);
  try {
    return resolve(realpathSync(dirname(path)), readlinkSync(path));
  } catch {
    return path; // no link; if it can't be written either, the engine says why
  }
}

/**
 * A model's history is the sum of two files, and either may be absent. The spare takes the counts while the first is
 * read-only, damaged or another model's.
 */
export function historyFiles(folder: string, { usage }: Place): { readonly own: string; readonly spare: string } {
  const model = linkTarget(folder);
  const own = linkTarget(usage || join(model, ".coli_usage"));
  const name = `${basename(model).slice(0, 48)}-${sha256(`${model}\0${own}`).slice(0, 16)}`;
  return { own, spare: join(stateFolder(), "usage", name) };
}

/** The one file that stands for the history: the spare if only it exists. */
export function historyPath(folder: string, settings: Place): string {
  const { own, spare } = historyFiles(folder, settings);
  return existsSync(own) || !existsSync(spare) ? own : spare;
}
