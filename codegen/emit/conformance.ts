// What every family owes: test/conformance runs each cell against the release archive.
import { CAPABILITIES } from "../../launcher/family-table.ts";
import { settingStatus } from "../../launcher/settings/status.ts";
import { SETTING_NAMES } from "../../launcher/settings.ts";
import type { Family } from "../model.ts";
import { backendRows } from "./backends.ts";

const ALWAYS =
  "detection build archive plan run telemetry settings backends doctor tune chat serve web engine stop".split(" ");

export function conformanceMatrix(families: readonly Family[]): string {
  const rows = families
    .filter(({ unverified }) => !unverified)
    .map((family) => ({
      id: family.id,
      binary: family.binary,
      model_types: family.modelTypes,
      platforms: family.platforms,
      works: [...ALWAYS, ...CAPABILITIES.filter((name) => family.capabilities.includes(name))],
      refused: CAPABILITIES.filter((name) => !family.capabilities.includes(name)),
      backends: Object.fromEntries(Object.entries(backendRows(family)).map(([name, { parts }]) => [name, parts])),
      refused_settings: SETTING_NAMES.filter((name) => settingStatus(family, name).state === "refused"),
    }));
  // A line for each family, so that a change shows as its own.
  return `[\n${rows.map((row) => `  ${JSON.stringify(row)}`).join(",\n")}\n]\n`;
}
