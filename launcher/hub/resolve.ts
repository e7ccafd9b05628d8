import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { Refusal } from "../errors.ts";
import type { Companions } from "../family-table.ts";
import { ModelCache } from "./cache.ts";
import { absolutePath, offlineVariable } from "./environment.ts";
import { companionNames, type Need } from "./selection.ts";

const MODEL_ID = /^(?!.*(?:--|\.\.))\w[\w.-]{0,95}\/\w[\w.-]{0,95}$/;

/** The folder of a checkpoint: `model` itself, or the snapshot of that Hugging Face id, downloaded if need be. */
export async function resolveModel(model: string, need: Need, companions: Companions = {}): Promise<string> {
  const path = absolutePath(model);
  if (model !== "" && existsSync(path)) {
    if (statSync(path).isDirectory()) return path;
    throw new Refusal(
      `${model} is a file, but a model is a folder with config.json in it. Did you mean ${dirname(path)}?`,
    );
  }
  if (!MODEL_ID.test(model)) {
    throw new Refusal(`There is no folder "${model}". Give a checkpoint's folder, or a Hugging Face id (owner/name).`);
  }
  return resolveId(model, need, companionNames(companions, need));
}

async function resolveId(id: string, need: Need, companions: string[]): Promise<string> {
  const cache = new ModelCache(id);
  const commit = cache.mainCommit();
  const state = commit ? cache.completeness(commit, need, companions) : "partial";
  const cached = commit && state !== "partial" ? cache.snapshot(commit) : undefined;
  const offline = offlineVariable();
  if (cached && (state === "complete" || offline)) return cached;
  if (offline) {
    throw new Refusal(
      `${id} is not a folder here, and is ${existsSync(cache.folder) ? "only partly" : "not"} in the cache ` +
        `(${cache.folder}). Unset ${offline} to download it, or give a local folder.`,
    );
  }
  const { downloadModel } = await import("./download.ts");
  try {
    return await downloadModel(id, need, companions, cache);
  } catch (error) {
    if (!cached || !(error instanceof Refusal)) throw error;
    process.stderr.write(`${error.message}\nUsing the cached copy, which may lack the tokenizer or optional files.\n`);
    return cached;
  }
}
