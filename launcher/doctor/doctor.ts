import { gpuRemarks } from "../backends/gpu-plan.ts";
import { openModel } from "../commands/open-model.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, planModel } from "../model/plan.ts";
import { print, printJson, table } from "../output.ts";
import { idleSettings, judgeSettings } from "../settings/status.ts";
import { unknownVariables } from "../settings/variables.ts";
import type { Settings } from "../settings.ts";
import { drivesOf } from "../streaming/drives.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { hasTokenizer } from "../text/tokenizer.ts";
import { checkBackend, checkVram } from "./backend.ts";
import { checkEngine, checkGeneration } from "./engine.ts";
import { type Check, type Finding, Findings } from "./findings.ts";
import { checkDisks, checkMemory } from "./machine.ts";
import { checkText, checkWeights } from "./model.ts";

export interface DoctorOptions extends Settings {
  readonly deep?: boolean;
  readonly json?: boolean;
}

const ORDER: readonly Check[] = [
  "model",
  "tokenizer",
  "template",
  "engine",
  "backend",
  "memory",
  "disk",
  "settings",
  "generation",
];
const CORRECT = "Correct it, or leave it out.";

/** The family's settings are judged apart, so that none hides the other findings. */
async function findModel(findings: Findings, host: Host, options: DoctorOptions): Promise<Checkpoint | undefined> {
  if (!options.model)
    return void findings.problem(
      "model",
      options.deep ? "fail" : "warn",
      "No model is given.",
      "Pass --model, or set COLI_MODEL.",
    );
  const open = (settings: Settings): Promise<Checkpoint | undefined> =>
    findings.attempt("model", "Check the folder, or download the model again.", () =>
      openModel(host, options.model, "config", settings),
    );
  const plain = await open({});
  const drives = plain && (await findings.attempt("settings", CORRECT, () => drivesOf(plain.folder, options)));
  if (!plain || !drives) return plain;
  return drives.dirs.length > 0
    ? open({ modelDirs: [...drives.dirs] }).then((found) => found && { ...found, drives })
    : { ...plain, drives };
}

function checkSettings(
  findings: Findings,
  options: Settings,
  refused: readonly string[],
  checkpoint?: Checkpoint,
  plan?: Plan,
): void {
  const { refusals = [], remarks = [] } = checkpoint ? judgeSettings(checkpoint.family, options) : {};
  const idle = plan && checkpoint?.family.capabilities.includes("stream-experts") ? idleSettings(plan, options) : [];
  for (const text of [...refused, ...refusals]) findings.problem("settings", "fail", text, CORRECT);
  for (const text of [
    ...unknownVariables(process.env),
    ...remarks,
    ...idle,
    ...(plan ? gpuRemarks(plan, options) : []),
  ])
    findings.problem("settings", "warn", text, "Leave it out.");
  if (findings.all.some(({ check }) => check === "settings")) return;
  const given = Object.values(options.given ?? {});
  findings.ok("settings", given.length > 0 ? `Valid: ${given.join(", ")}.` : "All are at their defaults.");
}

function report(findings: readonly Finding[]): string {
  return table(
    findings.flatMap(({ status, check, message, remedy }) => [
      [status === "fail" ? "FAIL" : status, check, message],
      ...(remedy ? [["", "", `→ ${remedy}`]] : []),
    ]),
  );
}

/** `refused` are the settings that any other command would have stopped at. */
export async function doctor(host: Host, options: DoctorOptions, refused: readonly string[]): Promise<void> {
  const findings = new Findings();
  const found = await findModel(findings, host, options);
  const families = found ? [] : await findings.attempt("engine", "Run `coli-gen generate`.", () => host.families());
  const family = found?.family ?? families?.find((family) => host.readyEngine(family));
  const engine = family && (await checkEngine(findings, host, family));
  const { devices, gpus } = await checkBackend(findings, host, family ?? families?.[0], engine, options);
  const checkpoint = found && { ...found, gpus: gpus ?? [] };
  let plan: Plan | undefined;
  if (checkpoint) {
    const usesTokenizer = hasTokenizer(checkpoint.folder);
    const settings = await findings.attempt("settings", CORRECT, () => withTuning(checkpoint, options, usesTokenizer));
    plan =
      settings && (await findings.attempt("settings", CORRECT, () => planModel(checkpoint, settings, usesTokenizer)));
    checkVram(findings, plan);
    const isWhole = await checkWeights(findings, checkpoint, engine?.executable, plan);
    const greeting = await checkText(findings, checkpoint);
    if (options.deep && isWhole && engine?.isa && gpus && settings && plan?.fits)
      await checkGeneration(findings, host, checkpoint, plan, settings, greeting);
    else if (options.deep) findings.skip(["generation"], "It needs a model that loads.");
  } else {
    findings.skip(["tokenizer", "template", ...(options.deep ? (["generation"] as const) : [])], "It needs a model.");
    if (!family) findings.skip(["engine"], "It needs a model, or an engine that is built.");
  }
  await findings.attempt("memory", "Pass --ram.", () => checkMemory(findings, plan));
  checkDisks(findings, checkpoint, plan);
  checkSettings(findings, options, refused, checkpoint, plan);

  const all = ORDER.flatMap((name) => findings.all.filter(({ check }) => check === name));
  const ok = !all.some(({ status }) => status === "fail");
  if (options.json)
    printJson({ ok, family: checkpoint?.family.id ?? null, engine: engine ?? null, gpus: devices, findings: all });
  else print(report(all));
  if (!ok) process.exitCode = 1;
}
