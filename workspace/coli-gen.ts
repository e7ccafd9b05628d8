// `coli-gen`. Commands load their code when they run, since ts-morph alone takes a third of a second.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import type { Changes } from "../codegen/generate.ts";
import { loadFamilies } from "../codegen/load.ts";
import type { Family } from "../codegen/model.ts";
import { SCAFFOLD_ROLES, type ScaffoldRoleName } from "../codegen/scaffold/roles.ts";
import { familySummary, selectFamilies } from "../launcher/families.ts";
import { print, printJson, table } from "../launcher/output.ts";
import { collect, createProgram, runProgram } from "../launcher/program.ts";
import { formatBytes } from "../launcher/progress.ts";
import { oneOf, typedOption, whole } from "../launcher/settings.ts";
import { type SynthOptions, synthesise } from "../launcher/synth/synth.ts";
import { version } from "../package.json";
import { findRoot } from "./find-root.ts";
import { workspaceHost } from "./host.ts";
import { addOracleCommands } from "./oracle/command.ts";
import { isBuiltIn } from "./overlay.ts";

interface Printing {
  readonly json?: boolean;
}

function subcommand(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).option("--json", "print one JSON value");
}

function report(changes: Changes, { json }: Printing, closing: string): void {
  if (json) printJson(changes);
  else
    print(
      [
        ...changes.written.map((path) => `wrote    ${path}`),
        ...changes.removed.map((path) => `removed  ${path}`),
        closing,
      ].join("\n"),
    );
}

function addFamilyCommands(program: Command, root: string): void {
  const family = program.command("family").description("add, remove, show or list families");
  subcommand(family, "add <ID>", "write families/ID.ts from a checkpoint or another family, then generate")
    .option("--from <FOLDER|FAMILY_ID>", "a checkpoint to infer it from, or a family to copy; by default the simplest")
    .option("--model-type <TYPE>", "the model_type that it runs; by default the checkpoint's, or ID")
    .action(async (id: string, options: Printing & { from?: string; modelType?: string }) => {
      const { from } = options;
      // A folder named like a family is the folder if it has a checkpoint's config.
      const isFolder = from !== undefined && (existsSync(join(from, "config.json")) || /[/\\]|^\./.test(from));
      if (isFolder) return (await import("./add-command.ts")).addFromFolder(root, id, from, options);
      const changes = await (await import("../codegen/edit-families.ts")).addFamily(root, id, options);
      report(changes, options, `Added families/${id}.ts. Try it with \`coli verify --family ${id}\`.`);
    });
  subcommand(family, "settle <ID>", "check an unverified family against its cases, and lift the mark").action(
    async (id: string, options: Printing) => (await import("./add-command.ts")).settle(root, id, options),
  );
  subcommand(family, "remove <ID>", "delete a family's descriptor and oracle cases, then generate").action(
    async (id: string, options: Printing) => {
      report(await (await import("../codegen/edit-families.ts")).removeFamily(root, id), options, `Removed ${id}.`);
    },
  );
  subcommand(family, "show <ID>", "print a family's layers, tensors, state and capabilities").action(
    async (id: string, { json }: Printing) => {
      const { familySheet, formatSheet } = await import("../codegen/reference/family.ts");
      const sheet = familySheet(selectFamilies(await loadFamilies(root), [id])[0] as Family);
      if (json) printJson(sheet);
      else print(formatSheet(sheet));
    },
  );
  subcommand(family, "list", "show the families").action(async ({ json }: Printing) => {
    const families = (await loadFamilies(root)).map((each) => ({
      ...familySummary(each),
      verified: !each.unverified,
      unverified: each.unverified,
      file: each.file,
      built_in: isBuiltIn(root, each.id),
      blocks: each.blocks,
    }));
    if (json) return printJson(families);
    const rows = families.map((each) => [
      each.verified ? each.id : `${each.id} (unverified)`,
      each.model_types.join(", "),
      each.binary,
      each.capabilities.join(", "),
    ]);
    print(table([["Family", "model_type", "Engine", "Capabilities"], ...rows]));
  });
}

function addBlockCommands(program: Command, root: string): void {
  const block = program.command("block").description("add blocks");
  const roles = oneOf(...(Object.keys(SCAFFOLD_ROLES) as ScaffoldRoleName[]));
  subcommand(block, "add <NAME>", "write a block, its kernel and the kernel's test, then generate")
    .addOption(typedOption("--role <ROLE>", "its place in a model", roles).default("sublayer"))
    .action(async (name: string, options: Printing & { role: ScaffoldRoleName }) => {
      const added = await (await import("../codegen/scaffold/add-block.ts")).addBlock(root, name, options.role);
      report(added, options, ["\nNext:", ...added.steps.map((step, index) => `${index + 1}. ${step}`)].join("\n"));
    });
}

export async function main(): Promise<void> {
  const root = findRoot();
  const program = createProgram(
    "coli-gen",
    "Generates engines, and all that must know of them, from family descriptors.",
    version,
  );
  addFamilyCommands(program, root);
  addOracleCommands(program, root);
  addBlockCommands(program, root);
  subcommand(program, "generate", "bring generated/ up to date").action(async (options: Printing) => {
    // esbuild bundles the descriptors in its own process while this one loads the emitters.
    const [families, { generate }] = await Promise.all([loadFamilies(root), import("../codegen/generate.ts")]);
    report(generate(root, families), options, `generated/ is up to date for ${families.length} families.`);
  });
  subcommand(program, "check", "the drift check; changes nothing").action(async ({ json }: Printing) => {
    const { driftProblems, refuseDrift } = await import("../codegen/check/index.ts");
    const problems = await driftProblems(root);
    if (json) printJson({ passed: problems.length === 0, problems });
    refuseDrift(problems);
    if (!json) print("No drift.");
  });
  subcommand(program, "synth", "write a random checkpoint of a config's geometry")
    .requiredOption("--config <FILE>", "a config.json")
    .requiredOption("--out <FOLDER>", "the folder to create")
    .addOption(typedOption("--layers <N>", "this many layers", whole(1)))
    .option("--set <KEY=VALUE>", "change a config key; may be repeated", collect)
    .addOption(
      typedOption(
        "--format <F>",
        "bf16, f16, f32, the published fp8 or mxfp4, or the converted int8 or int4",
        oneOf("bf16", "f16", "f32", "fp8", "mxfp4", "int8", "int4"),
      ).default("bf16"),
    )
    .option("--draft-head", "write the family's draft head too")
    .addOption(typedOption("--seed <N>", "the same seed gives the same bytes", whole(0)).default(0))
    .option("--no-towers", "leave out the towers for images and audio")
    .action(async (options: SynthOptions & Printing) => {
      const result = await synthesise(await workspaceHost(root).families(), options);
      if (options.json) printJson(result);
      else print(`Wrote ${result.out}: ${result.family}, ${result.format}, ${formatBytes(result.bytes)}.`);
    });
  await runProgram(program);
}
