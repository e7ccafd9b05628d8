import { Argument, type Command } from "commander";
import { withCluster } from "../cluster/launch.ts";
import { CLUSTER_SETTINGS } from "../cluster/settings.ts";
import { startEngine } from "../engine/client.ts";
import { LoadFailure } from "../engine/process.ts";
import { exitWithParent, Launch } from "../engine/text/launch.ts";
import { imageTokensOf } from "../engine/text/media.ts";
import { oneLine } from "../engine/text/output.ts";
import type { TextModel } from "../engine/text/server.ts";
import { type Attempt, messageOf, Refusal, UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { LIMITS } from "../limits.ts";
import { planModel, shortfall } from "../model/plan.ts";
import { mostTokens } from "../model/towers.ts";
import { print } from "../output.ts";
import { withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, SETTINGS, type Settings, withSettings } from "../settings.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { stopTokens } from "../text/generation.ts";
import { openModel } from "./open-model.ts";

/** Gives a step's failure one of LOAD_FAIL's kinds, unless the engine has. */
async function failingAs<Result>(kind: string, step: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await step();
  } catch (error) {
    if (error instanceof LoadFailure || error instanceof UsageError) throw error;
    throw new LoadFailure(kind, messageOf(error));
  }
}

/** Flags come first, then what Colibrì's launcher says, and then our own variables. */
async function load(host: Host, cap: number | undefined, options: Settings, launch: Launch): Promise<TextModel> {
  const chosen = <Name extends "model" | "ctx" | "kvSlots" | "cap">(
    name: Name,
    launched: Settings[Name],
  ): Settings[Name] => (options.given?.[name]?.startsWith("--") ? options[name] : (launched ?? options[name]));
  launch.checkMode();
  const checkpoint = await failingAs("format", () => openModel(host, chosen("model", launch.model), "all", options));
  const { folder, family } = checkpoint;
  const { loadTokenizer } = await import("../text/tokenizer.ts");
  const [codec, stops] = await failingAs("format", () => [loadTokenizer(folder, family), stopTokens(folder)] as const);
  const imageTokens = imageTokensOf(checkpoint, options);
  const audioTokens = mostTokens(options, "audio");
  const given = {
    ...options,
    imageTokens,
    audioTokens,
    ctx: chosen("ctx", launch.count(family.colibri?.context, LIMITS.context)),
    kvSlots: chosen("kvSlots", launch.slots),
    cap: chosen("cap", cap || undefined),
  };
  const { pins } = launch;
  const settings = withTuning(checkpoint, await withCluster(host, checkpoint, given), true);
  const plan = planModel(checkpoint, settings, true);
  if (!plan.fits) throw new LoadFailure("nomem", shortfall(plan));
  const client = await failingAs("io", () => startEngine(host, checkpoint, plan, { ...settings, learns: true }));
  const { context, slots } = plan;
  return {
    client,
    checkpoint,
    codec,
    context,
    slots,
    stops,
    pins,
    imageTokens,
    audioTokens,
    ceiling: options.maxTokens || Infinity,
    seed: options.seed,
  };
}

async function serve(loading: () => Promise<TextModel>): Promise<void> {
  exitWithParent();
  const model = await failingAs("unsupported", loading).catch((error: unknown) => {
    print(`LOAD_FAIL kind=${error instanceof LoadFailure ? error.kind : "unsupported"} ${oneLine(messageOf(error))}`);
    throw error;
  });
  // The terminal's Ctrl-C is for whoever drives us.
  if (!process.stdin.isTTY) process.on("SIGINT", () => {});
  try {
    const { serveText } = await import("../engine/text/server.ts");
    await serveText(model, process.stdin, (bytes) => process.stdout.write(bytes));
    await model.client.close();
  } finally {
    process.stdin.destroy();
    await model.client.kill();
  }
}

function parseCap(text: string): number {
  const { data } = SETTINGS.cap.schema.safeParse(text);
  if (data === undefined) throw new UsageError(`CAP is ${JSON.stringify(text)}, but must be ${SETTINGS.cap.expects}.`);
  return data;
}

export function addEngine(program: Command, host: Host): void {
  let launch: Launch;
  let refusal: Refusal | undefined;
  // A launcher looks for the cause of a refused variable on stdout.
  const attempt: Attempt = (check) => {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof Refusal) || error instanceof UsageError) throw error;
      refusal ??= error;
      return undefined;
    }
  };
  const command = program
    .command("engine")
    .description("speak Colibrì's engine protocol on stdin and stdout, for its COLI_ENGINE")
    .addArgument(new Argument("[CAP]", "as --cap").argParser(parseCap))
    .hook("preAction", () => {
      launch = new Launch(process.env);
    });
  withSettings(command, ["model", "maxTokens", "seed", "kvSlots", ...LOAD_SETTINGS, ...CLUSTER_SETTINGS], attempt);
  withSwitches(command, ["exact"]).action((cap: number | undefined, options: Settings) =>
    serve(() => (refusal ? Promise.reject(refusal) : load(host, cap, options, launch))),
  );
}
