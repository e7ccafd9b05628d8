import type { Command } from "commander";
import { gpuRemarks, gpuRows } from "../backends/gpu-plan.ts";
import { type ClusterPlanOptions, plannedRanks, printClusterPlan, withAssumptions } from "../cluster/plan.ts";
import type { Host } from "../host.ts";
import { type Plan, planModel, shortfall } from "../model/plan.ts";
import { log, print, printJson, table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { LOAD_SETTINGS, withSettings } from "../settings.ts";
import { type Forecast, forecast, type Speed, type Tiers } from "../streaming/forecast.ts";
import { describeRate } from "../streaming/machine-rates.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { openModel } from "./open-model.ts";

export function formatParameters(count: number): string {
  return new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format(count);
}

function tierRows(plan: Plan, { ram, disk }: Tiers): string[][] {
  const cached =
    disk.experts > 0
      ? `${plan.cap} of ${plan.experts_per_layer} a layer`
      : plan.gpu?.experts
        ? "all the others"
        : "all";
  const parts = (list: [name: string, bytes: number, detail?: string][]): string[][] =>
    list.flatMap(([name, bytes, detail = ""]) => (bytes > 0 ? [[`  ${name}`, formatBytes(bytes) + detail]] : []));
  const onDisk = parts([
    ["Other experts", disk.experts],
    ["Tables", disk.tables],
  ]);
  return [
    ...gpuRows(plan),
    ["In RAM", `${formatBytes(plan.ram_bytes)} of ${formatBytes(plan.budget_bytes)}`],
    ...parts([
      ["Dense weights", ram.dense],
      ["State", ram.state, ` for ${plan.slots > 1 ? `${plan.slots} sessions of ` : ""}${plan.context} tokens`],
      ["Snapshots", ram.snapshots],
      ["Scratch", ram.scratch, ` for chunks of ${plan.chunk}`],
      ["Towers", ram.towers, ", from their first use"],
      ["Expert cache", ram.cache, `: ${cached}`],
      ["Draft head", ram.head],
      ["Unified VRAM", ram.gpu],
      ["The programs", ram.other],
    ]),
    ...(onDisk.length > 0 ? [["On disk", formatBytes(disk.experts + disk.tables)], ...onDisk] : []),
  ];
}

function speedRows(plan: Plan, { decode_tps, compute_s = 0, read_s = 0, memory, drives, ...speed }: Speed): string[][] {
  const rounded = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 2 });
  const times = `a token computes for ${rounded(1000 * compute_s)} ms and reads for ${rounded(1000 * read_s)} ms`;
  const unknown = plan.gpu ? "not predicted on a GPU; `coli bench` measures it" : "not predicted";
  const basis = speed.history ? `by ${speed.history}` : "if all experts are equally likely";
  const hits = `${(100 * speed.hit_rate).toFixed(0)}% ${basis}, so a token reads ${formatBytes(speed.read_bytes)}`;
  return [
    ["Decode", decode_tps ? `about ${rounded(decode_tps)} tokens/s${read_s > 0 ? `: ${times}` : ""}` : unknown],
    ["  Memory", describeRate(memory)],
    ...drives.map((drive) => ["  Drive", `${drive.folder}: ${describeRate(drive)}`]),
    ...(drives.length > 0 ? [["  Cache hits", hits]] : []),
  ];
}

function modelRows(plan: Plan): string[][] {
  return [
    ["Family", plan.family],
    ["Parameters", `${formatParameters(plan.params_total)}, of which ${formatParameters(plan.params_active)} active`],
    ...(plan.experts > 0 ? [["Experts", `${plan.experts}, ${formatBytes(plan.expert_bytes)}`]] : []),
  ];
}

function report(plan: Plan, { tiers, speed }: Forecast): string {
  const unreserved = plan.tower_bytes - plan.reserved_tower_bytes;
  const rows = [
    ...modelRows(plan),
    ...tierRows(plan, tiers),
    ...(unreserved > 0 ? [["Images, audio", `${formatBytes(unreserved)} more, where they are used`]] : []),
    ...speedRows(plan, speed),
  ];
  return `${table(rows)}\n${plan.fits ? "It fits." : `It does not fit. ${shortfall(plan)}`}`;
}

export function addPlan(program: Command, host: Host): void {
  const command = withSettings(
    program.command("plan").description("predict a model's memory and speed from its config.json"),
    ["model", ...LOAD_SETTINGS, "kvSlots", "snapshotGb", "ranks", "hostfile", "rankRam"],
  );
  withAssumptions(command)
    .option("--serve", "plan for `coli serve`, as --kv-slots and --snapshot-gb do too")
    .option("--exact", "keep activations and state in float32")
    .option("--measure", "measure memory and disk again, instead of using the saved rates")
    .option("--json", "print one JSON value")
    .action(async (options: ClusterPlanOptions & { serve?: boolean }) => {
      const checkpoint = await openModel(host, options.model, "config", options);
      const ranks = plannedRanks(checkpoint, options);
      const serves = options.serve || (options.kvSlots ?? options.snapshotGb) !== undefined;
      const settings = withTuning(checkpoint, { ...options, serves, ranks }, true);
      const plan = planModel(checkpoint, settings, true);
      if (ranks > 1) return printClusterPlan(host, checkpoint, plan, settings, modelRows(plan));
      for (const remark of gpuRemarks(plan, settings)) log(remark);
      const expected = await forecast(host, checkpoint, plan, settings, options.measure ?? false);
      if (options.json) printJson({ ...plan, ...expected });
      else print(report(plan, expected));
    });
}
