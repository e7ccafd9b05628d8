import { cpus, totalmem } from "node:os";
import type { Command } from "commander";
import { askEngine, canStart } from "../engine/process.ts";
import { familySummary, hostPlatform } from "../families.ts";
import type { Host } from "../host.ts";
import { availableMemory } from "../memory.ts";
import { planModel } from "../model/plan.ts";
import { print, printJson, table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { type Settings, withSettings } from "../settings.ts";
import { openModel } from "./open-model.ts";
import { formatParameters } from "./plan.ts";

/** What the processor offers, as an engine sees it. */
async function processor(
  executable: string | null | undefined,
): Promise<{ cores: number | null; isas: string[]; version: string | null }> {
  if (!executable) return { cores: null, isas: [], version: null };
  const { cores, isas, version } = await askEngine(executable, ["info"]);
  return { cores: Number(cores), isas: String(isas).split(","), version: String(version) };
}

async function info(host: Host, options: Settings & { json?: boolean }): Promise<void> {
  const families = (await host.families()).map((family) => ({
    ...familySummary(family),
    backends: family.backends,
    engine: host.readyEngine(family) ?? null,
  }));
  const checkpoint = options.model ? await openModel(host, options.model, "config", options) : undefined;
  const model = checkpoint && {
    folder: checkpoint.folder,
    max_context: checkpoint.sizes.maxContext,
    ...planModel(checkpoint, {}, true),
  };
  const target = host.target();
  const { cores, isas, version } = await processor(
    canStart(target) ? families.find(({ engine }) => engine)?.engine : null,
  );
  const machine = {
    cpu: cpus()[0]?.model.trim() ?? "unknown",
    cores,
    isas,
    memory_bytes: totalmem(),
    available_bytes: availableMemory(),
  };
  if (options.json)
    return printJson({
      version: host.version,
      engine_version: version,
      platform: hostPlatform(),
      target,
      ...machine,
      families,
      model,
    });

  const modelLine =
    model &&
    `${model.family}, ${formatParameters(model.params_total)} parameters, context up to ${model.max_context}, in ${model.folder}`;
  print(
    table([
      ["coli", `${host.version}${target === hostPlatform() ? "" : ` for ${target},`} on ${hostPlatform()}`],
      ["Processor", cores ? `${machine.cpu}, ${cores} cores, ${isas.join(", ")}` : machine.cpu],
      ["Memory", `${formatBytes(machine.available_bytes)} available of ${formatBytes(machine.memory_bytes)}`],
      ...(modelLine ? [["Model", modelLine]] : []),
    ]),
  );
  print(
    `\n${table([["Family", "model_type", "Engine"], ...families.map(({ id, model_types, engine }) => [id, model_types.join(", "), engine ?? "none here"])])}`,
  );
}

export function addInfo(program: Command, host: Host): void {
  withSettings(program.command("info").description("show this machine, the families and, with --model, a model"), [
    "model",
    "modelDirs",
  ])
    .option("--json", "print one JSON value")
    .action((options: Settings) => info(host, options));
}
