import type { Command } from "commander";
import type { ChatOptions } from "../chat/chat.ts";
import { CLUSTER_SETTINGS } from "../cluster/settings.ts";
import type { Host } from "../host.ts";
import { withMediaOptions } from "../media/options.ts";
import { collect } from "../program.ts";
import { withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, SAMPLING_SETTINGS, withSettings } from "../settings.ts";

export function addChat(program: Command, host: Host): void {
  const loading = ["snapshotGb", "kvSave", "kvDir", ...LOAD_SETTINGS, ...CLUSTER_SETTINGS] as const;
  const command = program
    .command("chat")
    .description("talk with a model, or send it each line of a pipe")
    .option("--system <TEXT>", "the system prompt")
    .option("--file <FILE>", "send this text file with the first message; may be repeated", collect)
    .option("--attach <URL>", "use this running server; by default, one that coli started for the model")
    .option("--no-attach", "load the model here even if a server has it");
  withMediaOptions(command, "the first message");
  withSettings(command, ["model", "apiKey", "stats", ...SAMPLING_SETTINGS, ...loading]);
  const saving = command.options.find(({ long }) => long === "--kv-save");
  if (saving) saving.description = "keep what the model has read on disk between runs; by default off (KVSAVE)";
  withSwitches(command, ["think", "noThink", "exact"]).action(async (options: ChatOptions) =>
    (await import("../chat/chat.ts")).chat(host, options, loading),
  );
}
