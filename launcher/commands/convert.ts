import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { z } from "zod";
import { convertInto } from "../convert/conversion.ts";
import { Destination } from "../convert/destination.ts";
import { foldersOf } from "../convert/source-files.ts";
import { UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { planModel } from "../model/plan.ts";
import { print, printJson } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { oneOf, type Settings, typedOption, withSettings } from "../settings.ts";
import { openModel } from "./open-model.ts";

interface ConvertOptions extends Settings {
  readonly out?: string;
  readonly repo?: string;
  readonly ebits?: "4" | "8";
  readonly shardSize?: number;
  readonly restart?: boolean;
  readonly json?: boolean;
}

const SHARD_GB = 4;
const GIGABYTES = {
  expects: "a number of GB above 0, such as 2 or 0.5",
  schema: z.string().transform(Number).pipe(z.number().positive().max(1e6)),
};

async function convert(host: Host, options: ConvertOptions): Promise<void> {
  // In Colibrì's form, --repo is the source, --model the output, and 4 bits the default.
  const [source, out] = options.repo ? [options.repo, options.out ?? options.model] : [options.model, options.out];
  const quant = options.quant ?? (options.ebits ? (`int${options.ebits}` as const) : options.repo ? "int4" : undefined);
  if (!out) throw new UsageError("Pass --out with the folder to create.");
  if (!quant) throw new UsageError("Pass --quant int4 or --quant int8.");

  // A bad --out, or a disk that is too small by the config's estimate, costs no download.
  const described = await openModel(host, source, "config", options);
  const destination = new Destination(out, foldersOf(described));
  const plan = planModel(described, { quant }, false);
  if (!described.hasHeaders) destination.requireRoom(plan.dense_bytes + plan.expert_bytes + plan.table_bytes);
  const checkpoint =
    described.folder === resolve(source ?? "") ? described : await openModel(host, source, "all", options);

  const { shardSize = SHARD_GB, threads, restart = false, mtp = true } = options;
  const bytes = await convertInto(host, checkpoint, destination, { quant, shardSize, threads, restart, mtp });
  if (options.json) printJson({ family: plan.family, out: destination.folder, quant, bytes });
  else print(`Wrote ${destination.folder}: ${quant}, ${formatBytes(bytes)}.`);
}

export function addConvert(program: Command, host: Host): void {
  withSettings(program.command("convert").description("write a quantised copy of a model"), [
    "model",
    "modelDirs",
    "quant",
    "threads",
    "mtp",
  ])
    .option("--out <FOLDER>", "the folder to create, or that of an unfinished conversion to resume")
    .addOption(typedOption("--shard-size <GB>", `of each file, in 10⁹ bytes; by default ${SHARD_GB}`, GIGABYTES))
    .option("--restart", "discard an unfinished conversion in --out")
    .addOption(new Option("--repo <ID>").hideHelp())
    .addOption(typedOption("--ebits <N>", "", oneOf("4", "8")).hideHelp().conflicts("quant"))
    .option("--json", "print one JSON value")
    .action((options: ConvertOptions) => convert(host, options));
}
