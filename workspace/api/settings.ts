// An Engine's options go through the launcher's own command line, for its checks, variables and refusals.
import { Command } from "commander";
import { LIMITS } from "../../launcher/limits.ts";
import { LOAD_SETTINGS, SETTINGS, type SettingName, type Settings, withSettings } from "../../launcher/settings.ts";
import { BOOLEAN, checkOptions, refuseUnknown, whole } from "./checks.ts";
import type { EngineOptions } from "./options.ts";

function spelt(value: unknown): string {
  if (typeof value === "boolean") return value ? "on" : "off";
  return Array.isArray(value) ? value.join(";") : String(value);
}

export function settingsOf(model: string | undefined, options: EngineOptions): Settings {
  refuseUnknown(options, [...LOAD_SETTINGS, "exact", "tuneProfile", "sessions"]);
  const { exact, tuneProfile, sessions, ...flags } = options;
  checkOptions(
    { exact, tuneProfile, sessions },
    { exact: BOOLEAN, tuneProfile: BOOLEAN, sessions: whole(1, LIMITS.slots) },
  );
  const words = Object.entries({ ...flags, model }).flatMap(([name, value]) =>
    value === undefined ? [] : `${SETTINGS[name as SettingName].flag.split(" ")[0]}=${spelt(value)}`,
  );
  const command = withSettings(new Command().exitOverride(), ["model", ...LOAD_SETTINGS]).action(() => {});
  return { ...command.parse(words, { from: "user" }).opts<Settings>(), exact, tuneProfile, kvSlots: sessions };
}
