import { Refusal } from "./errors.ts";
import type { FamilyEntry } from "./family-table.ts";

type Listed = Omit<FamilyEntry, "describe">;

export interface FamilySummary extends Pick<FamilyEntry, "id" | "binary" | "platforms" | "capabilities"> {
  readonly model_types: readonly string[];
  readonly default_model: string;
}

/** A family as the JSON outputs and the archive's manifest show it. */
export function familySummary({
  id,
  modelTypes,
  defaultModel,
  binary,
  platforms,
  capabilities,
}: Listed): FamilySummary {
  return { id, model_types: modelTypes, default_model: defaultModel, binary, platforms, capabilities };
}

/** The families with these ids, or all without any. */
export function selectFamilies<Family extends Listed>(
  families: readonly Family[],
  ids: readonly string[] = [],
): readonly Family[] {
  const unknown = ids.find((id) => !families.some((family) => family.id === id));
  if (unknown !== undefined)
    throw new Refusal(`There is no family "${unknown}". Choose from: ${families.map(({ id }) => id).join(", ")}.`);
  return ids.length > 0 ? families.filter(({ id }) => ids.includes(id)) : families;
}

/** Spelt like a release target, though it may be none. */
export function hostPlatform(): string {
  const system = process.platform === "darwin" ? "macos" : process.platform === "win32" ? "windows" : process.platform;
  return `${system}-${process.arch}`;
}

/** An engine's file name on a platform. */
export function executableName(binary: string, platform: string): string {
  return platform.startsWith("windows-") ? `${binary}.exe` : binary;
}
