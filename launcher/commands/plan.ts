import type { Command } from "commander";
import type { Host } from "../host.ts";
import { type Plan, planModel, shortfall } from "../model/plan.ts";
import { print, printJson, table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { LOAD_SETTINGS, type Settings, withSettings } from "../settings.ts";
import { openModel } from "./open-model.ts";

export function formatParameters(count: number): string {
  return new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format(count);
}

function report(plan: Plan): string {
  const cached =
    plan.cap === plan.experts_per_layer
      ? "all in memory"
      : `${plan.cap} of ${plan.experts_per_layer} a layer cached, the rest on disk`;
  const experts = [
    ["Experts", `${plan.experts}, ${formatBytes(plan.expert_bytes)}`],
    ["Expert cache", `${formatBytes(plan.cache_bytes)}: ${cached}`],
  ];
  const rows = [
    ["Family", plan.family],
    ["Parameters", `${formatParameters(plan.params_total)}, of which ${formatParameters(plan.params_active)} active`],
    ["Dense weights", formatBytes(plan.dense_bytes)],
    ...(plan.experts > 0 ? experts : []),
    ...(plan.table_bytes > 0 ? [["Tables", `${formatBytes(plan.table_bytes)}, on disk`]] : []),
    ["State", `${formatBytes(plan.state_bytes)} for ${plan.context} tokens`],
    ["Scratch", `${formatBytes(plan.scratch_bytes)} for chunks of ${plan.chunk}`],
    ["Memory", `${formatBytes(plan.ram_bytes)} of ${formatBytes(plan.budget_bytes)}`],
  ];
  return `${table(rows)}\n${plan.fits ? "It fits." : `It does not fit. ${shortfall(plan)}`}`;
}

export function addPlan(program: Command, host: Host): void {
  withSettings(program.command("plan").description("predict a model's memory from its config.json"), [
    "model",
    ...LOAD_SETTINGS,
  ])
    .option("--exact", "keep activations and state in float32")
    .option("--json", "print one JSON value")
    .action(async (options: Settings & { json?: boolean }) => {
      const plan = planModel(await openModel(host, options.model, "config", options), options, true);
      if (options.json) printJson(plan);
      else print(report(plan));
    });
}
