import { resolve } from "node:path";
import { chooseGpus, emulationWarnings } from "../backends/devices.ts";
import { UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { resolveModel } from "../hub/resolve.ts";
import { type Checkpoint, familyOf, openCheckpoint, readConfig } from "../model/checkpoint.ts";
import { log } from "../output.ts";
import { checkSettings } from "../settings/status.ts";
import type { Settings } from "../settings.ts";
import { drivesOf } from "../streaming/drives.ts";

/** The config is judged first, so that a model we can't run costs no download of its weights. */
export async function openModel(
  host: Host,
  model: string | undefined,
  need: "config" | "all",
  settings: Settings = {},
): Promise<Checkpoint> {
  if (!model)
    throw new UsageError("No model given. Pass --model with a folder or a Hugging Face id, or set COLI_MODEL.");
  const families = await host.families();
  const family = familyOf(families, readConfig(await resolveModel(model, "config")));
  const { id, unverified, companions } = family;
  checkSettings(family, settings);
  if (unverified) log(`Warning: the family ${id} is unverified (${unverified}), so its results may be wrong.`);
  const gpus = await chooseGpus(host, family, settings);
  if (!Array.isArray(settings.gpu)) for (const text of emulationWarnings(gpus)) log(`Warning: ${text}`);
  const folder = await resolveModel(model, "config", companions);
  const checkpoint = openCheckpoint(families, folder, drivesOf(folder, settings));
  const opened =
    need === "config" || checkpoint.folder === resolve(model)
      ? checkpoint
      : openCheckpoint(families, await resolveModel(model, need, companions), checkpoint.drives);
  return { ...opened, gpus };
}
