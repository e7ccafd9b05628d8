import { copyFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { withDerived } from "../derived/shard.ts";
import { engineFlags } from "../engine/client.ts";
import { EngineProcess } from "../engine/process.ts";
import { UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { planModel } from "../model/plan.ts";
import { createFolder } from "../new-folder.ts";
import { print, printJson } from "../output.ts";
import { formatBytes, Progress } from "../progress.ts";
import { oneOf, type Settings, typedOption, withSettings } from "../settings.ts";
import { driveFlags } from "../streaming/drives.ts";
import { openModel } from "./open-model.ts";

interface ConvertOptions extends Settings {
  readonly out?: string;
  readonly repo?: string;
  readonly ebits?: "4" | "8";
  readonly json?: boolean;
}

/** Config, tokenizer, template and licence. */
function copyCompanions(from: string, to: string): void {
  for (const name of readdirSync(from)) {
    const wanted = /\.(json|jinja|txt|model|md)$|^(LICENSE|NOTICE)/i.test(name) && !/^\.|\.index\.json$/.test(name);
    if (wanted && statSync(join(from, name), { throwIfNoEntry: false })?.isFile())
      copyFileSync(join(from, name), join(to, name));
  }
}

async function followProgress(engine: EngineProcess): Promise<number> {
  let progress: Progress | undefined;
  let done = 0;
  for (let frame = await engine.next(); frame; frame = await engine.next()) {
    progress ??= new Progress("Converting", Number(frame.fields[2]), 0);
    progress.advance(Number(frame.fields[1]) - done);
    done = Number(frame.fields[1]);
  }
  progress?.finish();
  return done;
}

async function convert(host: Host, options: ConvertOptions): Promise<void> {
  // In Colibrì's form, --repo is the source, --model the output, and 4 bits the default.
  const [source, out] = options.repo ? [options.repo, options.out ?? options.model] : [options.model, options.out];
  const quant = options.quant ?? (options.ebits ? (`int${options.ebits}` as const) : options.repo ? "int4" : undefined);
  if (!out) throw new UsageError("Pass --out with the folder to create.");
  if (!quant) throw new UsageError("Pass --quant int4 or --quant int8.");

  const checkpoint = await openModel(host, source, "all", options);
  const plan = planModel(checkpoint, { quant }, false);
  const executable = await host.engine(checkpoint.family);
  let bytes = 0;
  const folder = await createFolder(out, plan.dense_bytes + plan.expert_bytes + plan.table_bytes, async (partial) => {
    const flags = engineFlags({
      model: checkpoint.folder,
      quant,
      threads: options.threads,
      out: join(partial, "model.safetensors"),
    });
    bytes = await withDerived(checkpoint, (derived) =>
      followProgress(
        new EngineProcess(executable, ["convert", ...flags, ...driveFlags(checkpoint.drives), ...derived]),
      ),
    );
    copyCompanions(checkpoint.folder, partial);
  });
  if (options.json) printJson({ family: plan.family, out: folder, quant, bytes });
  else print(`Wrote ${folder}: ${quant}, ${formatBytes(bytes)}.`);
}

export function addConvert(program: Command, host: Host): void {
  withSettings(program.command("convert").description("write a quantised copy of a model"), [
    "model",
    "modelDirs",
    "quant",
    "threads",
  ])
    .option("--out <FOLDER>", "the folder to create")
    .addOption(new Option("--repo <ID>").hideHelp())
    .addOption(typedOption("--ebits <N>", "", oneOf("4", "8")).hideHelp().conflicts("quant"))
    .option("--json", "print one JSON value")
    .action((options: ConvertOptions) => convert(host, options));
}
