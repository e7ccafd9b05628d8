// The settings that `coli tune` found, for one model on one machine and drive.
import { join } from "node:path";
import { z } from "zod";
import { readText } from "../files.ts";
import { LIMITS } from "../limits.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, planModel } from "../model/plan.ts";
import { log } from "../output.ts";
import type { Settings } from "../settings.ts";
import { sha256 } from "../sha256.ts";
import { modelFiles } from "./model-files.ts";
import { driveOf, Saved } from "./saved.ts";

/** None of them changes the output. */
const tuned = z.strictObject({
  threads: z.int().min(1).max(LIMITS.threads).optional(),
  readers: z.int().min(1).max(LIMITS.readers).optional(),
  pilot: z.boolean().optional(),
  direct: z.boolean().optional(),
});

export type Tuned = z.infer<typeof tuned>;
export type Knob = keyof Tuned;

/** By budget class. */
export type Profile = Saved<Record<string, Tuned>>;

export function profileOf(checkpoint: Checkpoint, settings: Settings): Profile {
  const shards = modelFiles(checkpoint);
  const sizes = shards.map(({ bytes }) => bytes).sort((a, b) => a - b);
  const subject = {
    kind: "tune",
    family: checkpoint.family.id,
    model: sha256(readText(join(checkpoint.folder, "config.json")) + sizes.join()),
    drives: [...new Set(shards.map(({ path }) => driveOf(path)))].sort(),
    quant: settings.quant,
    exact: settings.exact,
    ...(settings.backend === "vulkan" && { backend: settings.backend }),
  };
  return new Saved(subject, z.record(z.string(), tuned));
}

/** Budgets whose caches are within a factor of two of each other want the same settings. */
export function budgetClass({ cap, experts_per_layer }: Plan): string {
  if (cap >= experts_per_layer) return "resident";
  const least = 2 ** Math.floor(Math.log2(cap));
  return `${least} to ${2 * least - 1} slots`;
}

/** Whether the user has left it to us. */
export function isOpen(knob: Knob, settings: Settings): boolean {
  if (settings.pipe === false && (knob === "readers" || knob === "pilot")) return false;
  return settings[knob] === undefined && !(knob === "pilot" && settings.pilotK);
}

export function describeTuned(values: Tuned): string {
  const spelt = (value: unknown): string => (typeof value === "boolean" ? (value ? "on" : "off") : String(value));
  return Object.entries(values)
    .map(([knob, value]) => `--${knob} ${spelt(value)}`)
    .join(" ");
}

/** Adds what `coli tune` saved to the settings that the user left open. Call it before planning a load. */
export function withTuning<Given extends Settings>(
  checkpoint: Checkpoint,
  given: Given,
  usesTokenizer: boolean,
): Given {
  const classes = given.tuneProfile === false ? undefined : profileOf(checkpoint, given).read();
  if (!classes) return given;
  const saved = classes[budgetClass(planModel(checkpoint, given, usesTokenizer))] ?? {};
  const used = Object.fromEntries(Object.entries(saved).filter(([knob]) => isOpen(knob as Knob, given)));
  const settings = { ...given, ...used };
  if (Object.keys(used).length === 0 || !planModel(checkpoint, settings, usesTokenizer).fits) return given;
  log(`Using ${describeTuned(used)}, from \`coli tune\`. --no-tune-profile leaves that out.`);
  return settings;
}
