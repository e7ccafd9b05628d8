import { relative, resolve } from "node:path";
import { type Command, Option } from "commander";
import { chooseGpus } from "../backends/devices.ts";
import { Refusal, UsageError } from "../errors.ts";
import { selectFamilies } from "../families.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import { log, print, printJson } from "../output.ts";
import { collect } from "../program.ts";
import { LOAD_SETTINGS, type Settings, withSettings } from "../settings.ts";
import { DRIVE_SETTINGS } from "../streaming/drive-settings.ts";
import { casesOf } from "../verify/cases.ts";
import { type KernelVerdict, verifyKernels } from "../verify/kernels.ts";
import { type Verdict, verifyCase } from "../verify/verify.ts";

/** The user's other drives hold their model, not the cases. */
const CASE_SETTINGS = LOAD_SETTINGS.filter((name) => !(name in DRIVE_SETTINGS));

interface VerifyOptions extends Settings {
  readonly family?: string[];
  readonly kernels?: boolean;
  readonly json?: boolean;
}

async function ownCases(host: Host, options: VerifyOptions): Promise<string[]> {
  const ids = options.family;
  const selected = selectFamilies(await host.families(), ids);
  for (const { id, unverified } of ids ? [] : selected)
    if (unverified) log(`Leaving out ${id}, which is unverified: ${unverified}.`);
  const families = selected.filter((family) => ids || (host.isShipped(family) && !family.unverified));
  if (families.length === 0)
    throw new Refusal(
      `No family is shipped for ${host.target()}, so there is nothing to verify. \`coli build\` in a clone builds the engines for this machine.`,
    );
  // What keeps an engine from running at all is said once, not for each case.
  await chooseGpus(host, families[0] as FamilyEntry, options);
  for (const family of families) await host.engine(family);
  return families.flatMap(({ id, unverified }) => {
    const cases = casesOf(host.oraclesOf(id), id);
    if (cases.length === 0 && unverified)
      throw new Refusal(
        `The family ${id} is unverified, and has no oracle case. Make one with \`coli-gen oracle record --from CHECKPOINT --out families/oracle/${id}/recorded\`.`,
      );
    if (cases.length === 0)
      throw new Refusal(
        `The family ${id} has no oracle case in ${host.oraclesOf(id)}. \`coli-gen check\` says how to add one.`,
      );
    return cases;
  });
}

function computedOn({ isa, backend, gpu_whole_token, gpu_expert_hits }: Verdict): string {
  if (backend === "cpu") return `${isa}`;
  return `${backend}, ${gpu_whole_token ? "whole token" : `${gpu_expert_hits} uses of experts in VRAM`}`;
}

export function verdictLine(verdict: Verdict): string {
  const near = relative(".", resolve(verdict.case));
  const name = near.startsWith("..") ? verdict.case : near || ".";
  if (!verdict.passed)
    return `FAIL  ${name}: ${verdict.problem}${verdict.diagnosis ? `\n      ${verdict.diagnosis}` : ""}`;
  const drafts = verdict.max_draft_error?.toExponential(1);
  return `ok    ${name} (${verdict.family}, ${computedOn(verdict)}): same tokens, logits within ${verdict.max_logit_error?.toExponential(1)}${drafts ? `; same drafts, within ${drafts}` : ""}`;
}

function kernelLine({ quant, isa, distance, problem }: KernelVerdict): string {
  if (problem) return `FAIL  ${quant} kernels: ${problem}`;
  return `ok    ${quant} kernels (${isa}): within ${distance?.toExponential(1)} of float32 arithmetic`;
}

async function verify(host: Host, folders: readonly string[], options: VerifyOptions): Promise<void> {
  if (folders.length > 0 && options.family) throw new UsageError("Give either case folders or --family.");
  const cases: Verdict[] = [];
  for (const folder of folders.length > 0 ? folders : await ownCases(host, options)) {
    cases.push(await verifyCase(host, folder, options));
    if (!options.json) print(verdictLine(cases.at(-1) as Verdict));
  }
  const everything = folders.length === 0 && !options.family;
  const kernels = everything || options.kernels ? await verifyKernels(host) : [];
  if (!options.json) for (const verdict of kernels) print(kernelLine(verdict));
  const failed = cases.filter(({ passed }) => !passed);
  const wrong = kernels.filter(({ passed }) => !passed);
  if (options.json) printJson({ passed: failed.length + wrong.length === 0, cases, kernels });
  if (failed.length > 0)
    throw new Refusal(
      `${failed.length} of ${cases.length} oracle cases failed: ${failed.map((verdict) => verdict.case).join(", ")}`,
    );
  if (wrong.length > 0)
    throw new Refusal(`The ${wrong.map(({ quant }) => quant).join(" and ")} kernels are wrong on this machine.`);
}

export function addVerify(program: Command, host: Host): void {
  const command = program.command("verify").description("check engines against oracle cases, in float32");
  withSettings(command.argument("[CASE_FOLDER...]", "by default, every family's own"), CASE_SETTINGS)
    .option("--family <ID>", "only this family's own cases; may be repeated", collect)
    .option("--kernels", "check the integer kernels even if cases are named")
    .addOption(new Option("--exact").hideHelp())
    .option("--json", "print one JSON value")
    .action((folders: string[], options: VerifyOptions) => verify(host, folders, options));
}
