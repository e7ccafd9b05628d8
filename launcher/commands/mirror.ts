import { existsSync } from "node:fs";
import { join } from "node:path";
import { Argument, type Command } from "commander";
import { z } from "zod";
import { Refusal, UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { checkMirrorFolder, type MirrorPlan, planMirror } from "../mirror/plan.ts";
import { stageMirror } from "../mirror/stage.ts";
import { usageOf } from "../mirror/usage.ts";
import { verifyMirror } from "../mirror/verify.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { log, print, printJson, table } from "../output.ts";
import { collect } from "../program.ts";
import { formatBytes } from "../progress.ts";
import { number, type ValueType } from "../setting-types.ts";
import { type Settings, typedOption, withSettings } from "../settings.ts";
import { folderList } from "../streaming/drive-settings.ts";
import { openModel } from "./open-model.ts";

const ACTIONS = ["plan", "stage", "verify"] as const;
const GIB = 2 ** 30;
const DEFAULT_RESERVE_GIB = 10;
const SIZE: ValueType<number> = {
  expects: "a number of GiB, such as 200 or 0.5",
  schema: number.pipe(z.number().min(0)),
};

interface MirrorOptions extends Settings {
  readonly sourceDir?: string[];
  readonly budgetGib?: number;
  readonly reserveGib?: number;
  readonly json?: boolean;
}

async function openSource(host: Host, { model, modelDirs = [], sourceDir = [] }: MirrorOptions): Promise<Checkpoint> {
  const checkpoint = await openModel(host, model, "all", {
    modelDirs: [...sourceDir.flatMap(folderList), ...modelDirs],
  });
  const missing = checkpoint.shards().find(({ path }) => !existsSync(path));
  if (missing)
    throw new Refusal(`The shard ${missing.path} is missing. Name its folder with --source-dir, or download it.`);
  if (!checkpoint.hasHeaders)
    throw new Refusal(`${checkpoint.folder} has no shards, or a damaged one. \`coli run\` says what is wrong.`);
  return checkpoint;
}

function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

function report(plan: MirrorPlan, staged: boolean): string {
  const rows = plan.shards.map(({ name, bytes, share, action }) => [name, formatBytes(bytes), percent(share), action]);
  const count = plan.shards.filter(({ action }) => action === "keep" || action === "copy").length;
  return [
    table([["Shard", "Size", "Expert use", "Action"], ...rows]),
    `${staged ? "Copied" : "To copy:"} ${formatBytes(plan.copy_bytes)}. ${plan.mirror} ${staged ? "has" : "would have"} ${count} of ${rows.length} shards, ${formatBytes(plan.mirror_bytes)}, with ${percent(plan.share)} of the experts' use.`,
    ...(staged && count > 0 ? [`To read from it, set COLI_MODEL_MIRROR=${plan.mirror}`] : []),
  ].join("\n");
}

function problemOf({ shards, mirror, free_bytes, reserve_bytes, budget_bytes }: MirrorPlan): string | undefined {
  const conflicts = shards.filter(({ action }) => action === "conflict").map(({ name }) => name);
  if (conflicts.length > 0)
    return `${mirror} has other files under the names of ${conflicts.join(", ")}. They are left alone: move them away, or choose another --mirror.`;
  if (shards.some(({ action }) => action !== "skip")) return undefined;
  const smallest = formatBytes(Math.min(...shards.map(({ bytes }) => bytes)));
  const budget = budget_bytes === null ? "" : `, and the budget is ${formatBytes(budget_bytes)}`;
  return `No shard fits in ${mirror}: the smallest has ${smallest}, its drive has ${formatBytes(free_bytes)} free with a reserve of ${formatBytes(reserve_bytes)}${budget}. Change --reserve-gib or --budget-gib.`;
}

function planOrStage(checkpoint: Checkpoint, mirror: string, staging: boolean, options: MirrorOptions): void {
  const room = {
    budget: options.budgetGib === undefined ? undefined : Math.floor(options.budgetGib * GIB),
    reserve: Math.ceil((options.reserveGib ?? DEFAULT_RESERVE_GIB) * GIB),
  };
  const usage = usageOf(checkpoint, options);
  const plan = staging
    ? planMirror(checkpoint, mirror, usage, room, "whole", ({ name }) => log(`Comparing ${join(mirror, name)}`))
    : planMirror(checkpoint, mirror, usage, room, "sampled");
  if (staging) stageMirror(plan);
  if (options.json) printJson(plan);
  else print(report(plan, staging));
  const problem = problemOf(plan);
  if (problem && staging) throw new Refusal(problem);
  if (problem) log(problem);
}

function verify(checkpoint: Checkpoint, mirror: string, { json, budgetGib, reserveGib }: MirrorOptions): void {
  if (budgetGib !== undefined || reserveGib !== undefined)
    log("--budget-gib and --reserve-gib change nothing in verify, which compares whatever the mirror has.");
  const shards = verifyMirror(checkpoint.shards(), mirror);
  const wrong = shards.filter(({ problem }) => problem);
  const same = shards.filter(({ status }) => status === "same").length;
  if (json) printJson({ model: checkpoint.folder, mirror, passed: wrong.length === 0 && same > 0, shards });
  else print(`${same} of the model's ${shards.length} shards have a true copy in ${mirror}.`);
  if (wrong.length > 0) {
    const lines = wrong.map(({ name, problem }) => `${join(mirror, name)} ${problem}.`);
    throw new Refusal(`${lines.join("\n")}\nDelete what differs, and run \`coli mirror stage\`.`);
  }
  if (same === 0) throw new Refusal(`${mirror} has none of the model's shards. \`coli mirror stage\` copies them.`);
}

async function mirror(host: Host, action: (typeof ACTIONS)[number], options: MirrorOptions): Promise<void> {
  const [folder, ...more] = options.mirror ?? [];
  if (!folder || more.length > 0)
    throw new UsageError("Pass --mirror with one folder, on another drive than the model.");
  const checkpoint = await openSource(host, options);
  checkMirrorFolder(checkpoint, folder);
  if (action === "verify") verify(checkpoint, folder, options);
  else planOrStage(checkpoint, folder, action === "stage", options);
}

export function addMirror(program: Command, host: Host): void {
  const command = program
    .command("mirror")
    .description("fill another drive with a model's most-used shards")
    .addArgument(
      new Argument("<ACTION>", "show what would be copied, copy it, or compare the copies").choices(ACTIONS),
    );
  withSettings(command, ["model", "mirror", "modelDirs", "usage"])
    .option("--source-dir <FOLDER>", "another folder of the model's shards; may be repeated", collect)
    .addOption(
      typedOption("--budget-gib <GIB>", "the most that the mirror's shards may take; by default what is free", SIZE),
    )
    .addOption(
      typedOption("--reserve-gib <GIB>", `what stays free on its drive; by default ${DEFAULT_RESERVE_GIB}`, SIZE),
    )
    .option("--json", "print one JSON value")
    .action((action: (typeof ACTIONS)[number], options: MirrorOptions) => mirror(host, action, options));
}
