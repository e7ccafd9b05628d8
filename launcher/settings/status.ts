// What a setting does for a family or a model: it is active, refused with a reason, or said to have no effect.
import { gpuRemarks } from "../backends/gpu-plan.ts";
import { Refusal } from "../errors.ts";
import type { Capability, FamilyEntry } from "../family-table.ts";
import type { Plan } from "../model/plan.ts";
import { log } from "../output.ts";
import type { Setting } from "../setting-types.ts";
import { SETTING_NAMES, SETTINGS, type SettingName, type Settings } from "../settings.ts";

type Family = Pick<FamilyEntry, "id" | "capabilities">;

export type SettingStatus =
  { readonly state: "active"; readonly remark?: string } | { readonly state: "refused"; readonly reason: string };

const LACKS: Readonly<Record<Capability, string>> = {
  text: "the model generates no text",
  quantize: "the model has nothing to quantise",
  snapshot: "the model's state can't be saved",
  truncate: "the model's state can't go back",
  "stream-experts": "the model has no experts",
  "draft-head": "the model has no draft head",
  thinking: "the model has no thinking",
  tools: "the model has no syntax for tools",
  image: "the model takes no images",
  audio: "the model takes no audio",
};

function rowOf(name: SettingName): Setting<unknown> {
  return SETTINGS[name];
}

export function settingStatus({ capabilities }: Family, name: SettingName): SettingStatus {
  const { needs, isLimit } = rowOf(name);
  if (!needs || capabilities.includes(needs)) return { state: "active" };
  return isLimit ? { state: "active", remark: LACKS[needs] } : { state: "refused", reason: LACKS[needs] };
}

/** Such as "--pilot (PILOT)". */
function spelt(name: SettingName, { given }: Settings): string {
  const { flag, variables } = rowOf(name);
  const variable = variables?.find((variable) => variable === given?.[name]) ?? variables?.[0];
  return `${flag.split(" ")[0]}${variable ? ` (${variable})` : ""}`;
}

/** Not those that `coli tune` or a command filled in. */
function chosen(settings: Settings): SettingName[] {
  return SETTING_NAMES.filter((name) => settings[name] !== undefined && (!settings.given || name in settings.given));
}

function noEffect(name: SettingName, settings: Settings, cause: string): string {
  return `${spelt(name, settings)} has no effect: ${cause}.`;
}

/** One command may start many engines. */
const said = new Set<string>();

function sayOnce(lines: readonly string[]): void {
  for (const line of lines) {
    if (!said.has(line)) log(line);
    said.add(line);
  }
}

export function sayNoEffect(settings: Settings, names: readonly SettingName[], cause: string): void {
  sayOnce(names.map((name) => noEffect(name, settings, cause)));
}

/**
 * A flag that asks for what the family lacks is refused. A variable may be set for all of a machine's models, and a
 * value such as off asks for nothing, so those get a remark.
 */
export function judgeSettings(family: Family, settings: Settings): { refusals: string[]; remarks: string[] } {
  const [refusals, remarks]: [string[], string[]] = [[], []];
  for (const name of chosen(settings)) {
    const status = settingStatus(family, name);
    const cause = status.state === "refused" ? status.reason : status.remark;
    // `--usage off` promises that no file is touched, which holds for any model.
    if (!cause || (name === "usage" && !settings.usage)) continue;
    const asks = Boolean(settings[name]) && settings[name] !== rowOf(name).neutral;
    if (status.state === "refused" && asks && (settings.given?.[name] ?? "--").startsWith("--"))
      refusals.push(`${spelt(name, settings)} is refused for the family ${family.id}: ${cause}. Leave it out.`);
    else remarks.push(noEffect(name, settings, cause));
  }
  return { refusals, remarks };
}

export function checkSettings(family: Family, settings: Settings): void {
  const { refusals, remarks } = judgeSettings(family, settings);
  if (refusals.length > 0) throw new Refusal(refusals.join("\n"));
  sayOnce(remarks);
}

/** What this plan leaves without effect. A family that can have experts also has models without any. */
export function idleSettings({ experts, cap, experts_per_layer }: Plan, settings: Settings): string[] {
  const asking = chosen(settings).filter((name) => settings[name]);
  if (experts === 0) {
    const idle = asking.filter((name) => rowOf(name).needs === "stream-experts");
    return idle.map((name) => noEffect(name, settings, LACKS["stream-experts"]));
  }
  const idle = cap < experts_per_layer ? [] : asking.filter((name) => rowOf(name).onlyStreaming);
  return idle.map((name) => noEffect(name, settings, "all experts are in memory"));
}

export function sayIdleSettings(plan: Plan, settings: Settings): void {
  sayOnce([...idleSettings(plan, settings), ...gpuRemarks(plan, settings)]);
}
