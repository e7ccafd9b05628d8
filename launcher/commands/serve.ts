import type { Command, Option } from "commander";
import type { ServeOptions } from "../../gateway/http/options.ts";
import type { Extend, RunningServer } from "../../gateway/http/server.ts";
import { CLUSTER_SETTINGS } from "../cluster/settings.ts";
import type { Host } from "../host.ts";
import { print } from "../output.ts";
import { registerProcess } from "../processes.ts";
import { SERVE_SETTINGS } from "../serve-settings.ts";
import { thinkingFromEnvironment, withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, SAMPLING_SETTINGS, SERVICE_SETTINGS, withSettings } from "../settings.ts";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** For a server these are defaults of requests, and not those of `coli run`. */
const HELP: Readonly<Record<string, string>> = {
  maxTokens: "a ceiling for every reply; by default the context (NGEN)",
  temp: "temperature of requests that give none; by default 0.7 (COLI_TEMP)",
  topP: "top_p of requests that give none; by default 0.9 (NUCLEUS)",
  topK: "top_k of requests that give none; by default all tokens",
  seed: "seed of requests that give none (SEED)",
};

function makeRepeatable(option: Option): void {
  const parse = option.parseArg as (text: string) => string[];
  option.argParser<string[]>((text, earlier = []) => [...earlier, ...parse(text)]);
}

export function withServeOptions(command: Command): Command {
  withSettings(command, [
    "model",
    ...SERVE_SETTINGS,
    ...SERVICE_SETTINGS,
    ...SAMPLING_SETTINGS,
    ...LOAD_SETTINGS,
    ...CLUSTER_SETTINGS,
  ]);
  for (const option of command.options) {
    const name = option.attributeName();
    option.description = HELP[name] ?? option.description;
    if (name === "allowedHost" || name === "corsOrigin") makeRepeatable(option);
  }
  return withSwitches(command, ["think", "noThink", "exact"]).option("--json", "print the address as one JSON value");
}

/** A second signal ends the process at once. */
function untilSignal(): Promise<void> {
  return new Promise((resolve) => {
    function stop(): void {
      for (const signal of SIGNALS) process.off(signal, stop);
      resolve();
    }
    for (const signal of SIGNALS) process.on(signal, stop);
  });
}

/** Prints one line once the model is loaded, and runs until SIGINT or SIGTERM. */
export async function serveUntilStopped(
  host: Host,
  options: ServeOptions & { readonly json?: boolean },
  extend?: Extend,
  onReady?: (server: RunningServer) => void,
): Promise<void> {
  const { startServer } = await import("../../gateway/http/server.ts");
  const server = await startServer(
    host,
    {
      ...options,
      think: options.think ?? (options.effort ? true : thinkingFromEnvironment()),
      // From here on, so that `coli stop` can end a server that is still loading.
      onLoading: (loading) => registerProcess({ kind: "server", pid: process.pid, ...loading }),
    },
    extend,
  );
  const stopped = untilSignal();
  try {
    const { url, port, modelId: model } = server;
    print(options.json ? JSON.stringify({ url, port, model, pid: process.pid }) : `Serving ${model} at ${url}`);
    onReady?.(server);
    await stopped;
  } finally {
    await server.close();
  }
}

export function addServe(program: Command, host: Host): void {
  const command = program.command("serve").description("serve a model over OpenAI's and Anthropic's HTTP APIs");
  withServeOptions(command).action((options: ServeOptions) => serveUntilStopped(host, options));
}
