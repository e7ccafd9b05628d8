// Turns the settings of the history and of pins into the engine's flags, and says which of them can do nothing.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, Refusal } from "../errors.ts";
import { makeFolder } from "../files.ts";
import { absolutePath } from "../hub/environment.ts";
import type { Plan } from "../model/plan.ts";
import { sayNoEffect as say } from "../settings/status.ts";
import type { Settings } from "../settings.ts";
import { historyFiles, linkTarget } from "./history-path.ts";
import { HISTORY_SETTING_NAMES, type HistorySetting } from "./history-settings.ts";

type Flags = Readonly<Record<string, string | number | undefined>>;

/** Values such as off and 0 ask for nothing, and get it. */
function sayNoEffect(settings: Settings, names: readonly HistorySetting[], cause: string): Flags {
  say(
    settings,
    names.filter((name) => settings[name]),
    cause,
  );
  return {};
}

/** Refused now, rather than after the run whose counts it was to hold. */
function exportPath(given: string): string {
  const path = linkTarget(given);
  try {
    makeFolder(dirname(path));
    accessSync(dirname(path), constants.W_OK);
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a regular file");
  } catch (error) {
    throw new Refusal(`--export-usage (STATS) cannot write ${path}: ${messageOf(error)}. Name another file.`);
  }
  return path;
}

function fileFlags(folder: string, settings: Settings): Flags {
  const { usage, usageSave = true, usageDecay, exportUsage } = settings;
  const exported = { "export-usage": exportUsage ? exportPath(exportUsage) : undefined };
  if (usage === false || !usageSave) sayNoEffect(settings, ["usageSave", "usageDecay"], "the history is not saved");
  if (usage === false) return exported;
  const { own, spare } = historyFiles(folder, settings);
  return {
    ...exported,
    usage: own,
    "usage-spare": spare,
    "usage-save": usageSave ? "on" : "off",
    "usage-decay": usageDecay,
  };
}

function pinSource(folder: string, settings: Settings): string | undefined {
  if (!settings.pin) return undefined;
  if (settings.pin.trim().toLowerCase() !== "auto") return absolutePath(settings.pin);
  const files = settings.usage === false ? [] : Object.values(historyFiles(folder, settings));
  if (files.some((path) => existsSync(path) && statSync(path).size > 0)) return undefined;
  const exported = join(folder, "stats.txt");
  if (existsSync(exported)) return exported;
  sayNoEffect(settings, ["pin"], "the model has no history yet");
  return undefined;
}

function pinFlags(folder: string, plan: Plan, settings: Settings): Flags {
  const { pin, pinGb, autopin = true, repin } = settings;
  const idle = (cause: string): Flags => sayNoEffect(settings, ["pin", "pinGb", "autopin", "repin"], cause);
  if (plan.cap >= plan.experts_per_layer) return idle("all experts are in memory");
  if (plan.cap === 1 && !settings.cluster) return idle("a layer's only slot is never pinned; raise --ram or --cap");
  if (pinGb === 0) return idle("--pin-gb (PIN_GB) is 0");
  if (!pin && !autopin && !repin) return idle("--autopin (AUTOPIN) is off, and neither --pin nor --repin is given");
  return {
    pin: pin || (autopin && pinGb) ? "always" : autopin ? "known" : undefined,
    "pin-from": pinSource(folder, settings),
    "pin-bytes": pinGb && Math.min(Math.ceil(pinGb === "all" ? Infinity : pinGb * 1e9), Number.MAX_SAFE_INTEGER),
    repin,
  };
}

/** Checks and measurements don't learn: no history reaches them, and they leave none. */
export function historyFlags(folder: string, plan: Plan, settings: Settings): Flags {
  if (!settings.learns) return sayNoEffect(settings, HISTORY_SETTING_NAMES, "this command uses no history");
  if (plan.experts === 0) return sayNoEffect(settings, HISTORY_SETTING_NAMES, "the model has no experts");
  return { ...fileFlags(folder, settings), ...pinFlags(folder, plan, settings) };
}
