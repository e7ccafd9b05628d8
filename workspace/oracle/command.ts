import type { Command } from "commander";
import type { Modality } from "../../launcher/media/media.ts";
import { collect } from "../../launcher/program.ts";
import { typedOption, whole } from "../../launcher/settings.ts";
import type { RecordOptions } from "./record.ts";

export function addOracleCommands(program: Command, root: string): void {
  // One list for both options, which keeps their order.
  const media: { modality: Modality; file: string }[] = [];
  const add = (modality: Modality) => (file: string) => media.push({ modality, file });
  program
    .command("oracle")
    .description("make oracle cases")
    .command("record")
    .description("record what transformers computes for a checkpoint; runs python3, or $PYTHON")
    .argument("[CASE_FOLDER...]", "record these again, from their own weights or else those of `synth`")
    .option("--from <SOURCE>", "a checkpoint folder, config.json, Hub id or model_type; a large one is shrunk")
    .option("--out <CASE_FOLDER>", "the folder to create; one in families/oracle/ID/ is then verified")
    .option("--set <KEY=VALUE>", "change a key of the shrunk config; may be repeated", collect)
    .option("--image <FILE>", "put this image in the prompt, through the tower; may be repeated", add("image"))
    .option("--audio <FILE>", "the same for a sound", add("audio"))
    .option("--keep-weights", "copy and record the source's weights, whatever their size")
    .option("--trust-remote-code", "run the checkpoint's own Python files")
    .addOption(typedOption("--prompt-tokens <N>", "by default 150, or the length that the case has", whole(1)))
    .option("--json", "print one JSON value")
    .action(async (folders: string[], options: RecordOptions) =>
      (await import("./record.ts")).recordCases(root, folders, { ...options, media }),
    );
}
