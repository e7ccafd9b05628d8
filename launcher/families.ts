import { Refusal } from "./errors.ts";
import type { FamilyEntry, Platform } from "./family-table.ts";

type Listed = Omit<FamilyEntry, "describe" | "towers" | "backends">;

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

export function requireShipped({ id, platforms, unverified }: Listed, target: Platform): void {
  if (unverified)
    throw new Refusal(
      `The family ${id} is unverified, so it is built only for this machine. See \`coli-gen family settle\`.`,
    );
  if (platforms.includes(target)) return;
  const elsewhere = platforms.length > 0 ? `only for ${platforms.join(", ")}` : "nor for any other";
  throw new Refusal(
    `The family ${id} is not shipped for ${target}, ${elsewhere}. \`coli build --family ${id}\` in a clone builds it for the machine that it runs on.`,
  );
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
