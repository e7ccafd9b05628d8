import { openModel } from "../commands/open-model.ts";
import { DEFAULT_MAX_TOKENS, sampling } from "../commands/run.ts";
import { messageOf, Refusal, UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { readMediaFile } from "../media/files.ts";
import type { MediaOptions } from "../media/options.ts";
import { log } from "../output.ts";
import { registerProcess } from "../processes.ts";
import { thinkingFromEnvironment } from "../settings/others.ts";
import { sayNoEffect } from "../settings/status.ts";
import type { SettingName, Settings } from "../settings.ts";
import { Dialogue } from "./dialogue.ts";
import { readDocument } from "./documents.ts";
import { pipedLines } from "./input.ts";
import type { Partner } from "./partner.ts";
import { harmless, remark } from "./screen.ts";
import { attachPartner, registeredServer } from "./server.ts";
import { Terminal } from "./terminal.ts";

export interface ChatOptions extends Settings, MediaOptions {
  /** False never attaches. */
  readonly attach?: string | false;
  readonly system?: string;
  readonly file?: readonly string[];
  readonly think?: boolean;
}

/** `loading` are the settings that a running server has already decided. */
async function findPartner(host: Host, options: ChatOptions, loading: readonly SettingName[]): Promise<Partner> {
  const flags = [...loading.map((name) => options.given?.[name]), options.exact && "--exact"].filter(
    (source) => typeof source === "string" && source.startsWith("--"),
  );
  const attach = (url: string): Promise<Partner> => {
    sayNoEffect(
      options,
      loading.filter((name) => options[name]),
      "the server has loaded the model already",
    );
    return attachPartner(url, options.apiKey).catch((error) => {
      throw error instanceof UsageError ? error : new Refusal(harmless(messageOf(error)));
    });
  };
  if (options.attach) {
    if (flags.length > 0)
      throw new UsageError(
        `With --attach, the server has loaded the model already. Give ${flags.join(", ")} to \`coli serve\`.`,
      );
    if (options.given?.model === "--model") log("--model has no effect: the server at --attach has its own.");
    return attach(options.attach);
  }
  const checkpoint = await openModel(host, options.model, "all", options);
  const url = options.attach === false ? undefined : registeredServer(checkpoint.folder);
  if (url && flags.length === 0) {
    log(`Using the server at ${url}, which has this model. --no-attach loads it here instead.`);
    return attach(url);
  }
  if (url) log(`The server at ${url} has this model, but ${flags.join(", ")} needs it loaded here.`);
  if (options.given?.apiKey === "--api-key") log("--api-key has no effect: the model is loaded here.");
  const { loadPartner } = await import("./own-engine.ts");
  // A chat starts afresh, so by default it leaves a server's saved sessions as they are.
  const kvSave = options.kvSave ?? options.kvDir !== undefined;
  return loadPartner(host, checkpoint, { ...options, kvSlots: 1, kvSave, learns: true });
}

export async function chat(host: Host, options: ChatOptions, loading: readonly SettingName[]): Promise<void> {
  const dialogueOptions = {
    system: options.system,
    documents: (options.file ?? []).map(readDocument),
    files: (options.media ?? []).map(({ modality, path }) => readMediaFile(modality, path)),
    maxTokens: options.maxTokens ?? DEFAULT_MAX_TOKENS,
    sampling: sampling(options),
    thinking: options.think ?? thinkingFromEnvironment(),
    stats: options.stats,
  };
  const partner = await findPartner(host, options, loading);
  const screen = process.stdin.isTTY && [process.stderr, process.stdout].find(({ isTTY }) => isTTY);
  if (screen) remark(`${partner.name}. Ctrl-C stops an answer, and :help lists the commands.`);
  const source = screen ? new Terminal(screen) : pipedLines();
  const dialogue = new Dialogue(partner, source, dialogueOptions);
  let signalled = false;
  const leave = (): void => {
    signalled = true;
    dialogue.leave();
    source.close();
  };
  process.once("SIGTERM", leave);
  const forget = registerProcess({ kind: "chat", pid: process.pid, model: options.model ?? partner.name });
  try {
    await dialogue.run();
  } catch (error) {
    // Closing a pipe fails the read that waits on it.
    if (!signalled) throw error;
  } finally {
    source.close();
    await partner.close();
    forget();
  }
  if (dialogue.failures > 0 && !source.isInteractive) process.exitCode = 1;
}
