// What generated/docs/settings.md shows.
import { FOREIGN, HARMLESS, SATISFIED } from "../../launcher/colibri.ts";
import type { Setting } from "../../launcher/setting-types.ts";
import { type Described, PLAIN_VARIABLES, SWITCHES } from "../../launcher/settings/others.ts";
import { settingStatus } from "../../launcher/settings/status.ts";
import { SETTING_NAMES, SETTINGS, type SettingName } from "../../launcher/settings.ts";
import type { Family } from "../model.ts";
import { engineHelp, engineRows } from "./c-settings.ts";

function cell(text = ""): string {
  return text.replaceAll("|", "\\|");
}

function sentence(text: string): string {
  return cell(/^(avx|off |auto |\W)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1));
}

function codes(texts: readonly (string | undefined)[] = []): string {
  return cell(texts.flatMap((text) => (text ? `\`${text.replace(/[<>]/g, "")}\`` : [])).join(", "));
}

function flagsOf(names: readonly SettingName[]): string {
  return codes(names.map((name) => SETTINGS[name].flag.split(" ")[0]));
}

function statusCell(family: Family, name: SettingName): string {
  const status = settingStatus(family, name);
  if (status.state === "refused") return `**refused**: ${cell(status.reason)}`;
  return status.remark ? `accepted, with a remark: ${status.remark}` : "active";
}

/** Those that depend on the family, with the settings of one column alike for every family. */
function columns(families: readonly Family[]): SettingName[][] {
  const groups = new Map<string, SettingName[]>();
  for (const name of SETTING_NAMES) {
    const cells = families.map((family) => statusCell(family, name));
    if (cells.some((text) => text !== "active")) groups.set(cells.join(), [...(groups.get(cells.join()) ?? []), name]);
  }
  return [...groups.values()];
}

export function settingsPage(families: readonly Family[]): object {
  const rows: (Described & Partial<Setting<unknown>>)[] = [
    ...Object.values(SETTINGS),
    ...Object.values(SWITCHES),
    ...PLAIN_VARIABLES,
  ];
  const groups = columns(families);
  return {
    settings: rows.map(({ flag, alias, variables, help, expects }) => ({
      flag: codes([flag, alias]),
      variables: codes(variables),
      help: sentence(help),
      expects: cell(expects),
    })),
    groups: groups.map(flagsOf),
    families: families.map((family) => ({
      id: family.id,
      cells: groups.map(([name]) => statusCell(family, name as SettingName)),
    })),
    onlyStreaming: flagsOf(SETTING_NAMES.filter((name) => "onlyStreaming" in SETTINGS[name])),
    foreign: FOREIGN.map(({ flags = [], variables, what, harmless = HARMLESS, instead }) => ({
      // Alternatives in brackets stay together.
      names: codes([...flags, ...(variables?.replaceAll("\\w+", "*").split(/\|(?![^(]*\))/) ?? [])]),
      what: sentence(what),
      harmless: codes(harmless),
      instead: cell(instead),
    })),
    satisfied: codes(SATISFIED),
    engine: engineRows()
      .filter(({ engine }) => engine)
      .map((row) => ({
        flags: codes(Object.keys(row.engine?.flags ?? {})),
        variables: codes(row.variables),
        help: sentence(Object.values(row.engine?.flags ?? {})[0]?.help ?? engineHelp(row)),
      })),
  };
}
