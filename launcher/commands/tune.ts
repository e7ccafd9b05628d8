import { availableParallelism } from "node:os";
import type { Command } from "commander";
import { z } from "zod";
import { withEngine } from "../engine/client.ts";
import { askEngine } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import { LAYOUT, LIMITS } from "../limits.ts";
import { type Plan, planModel, shortfall } from "../model/plan.ts";
import { log, print, printJson, table } from "../output.ts";
import { number, whole } from "../setting-types.ts";
import { LOAD_SETTINGS, type Settings, typedOption, withSettings } from "../settings.ts";
import { budgetClass, describeTuned, isOpen, type Knob, profileOf } from "../streaming/tune-profile.ts";
import { type Choice, type Finding, search, type Trial } from "../streaming/tune-search.ts";
import { RandomBytes } from "../synth/random.ts";
import { openModel } from "./open-model.ts";

const PROMPT_TOKENS = 4;

interface TuneOptions extends Settings {
  readonly tokens: number;
  readonly repeats: number;
  readonly minGain: number;
  readonly json?: boolean;
}

function choicesFor(plan: Plan, cores: number): Choice[] {
  const around = (usual: number, most: number, others: number[]): number[] =>
    [...new Set(others.map(Math.ceil))].filter((value) => value !== usual && value >= 1 && value <= most);
  const threads = around(cores, LIMITS.threads, [cores / 2, cores - 1, availableParallelism()]);
  if (plan.cap === plan.experts_per_layer) return [{ knob: "threads", values: threads }];
  const readers = LAYOUT.defaultReaders;
  return [
    { knob: "threads", values: threads },
    { knob: "readers", values: around(readers, LIMITS.readers, [readers / 2, 2 * readers, 4 * readers]) },
    { knob: "pilot", values: [false] },
    // Last, since buffered reads would leave one trial's experts in the page cache for the next.
    { knob: "direct", values: [false] },
  ];
}

function report(findings: readonly Finding[]): string {
  const rows = findings.map(({ setting, value, decode_tps, default_tps, gain, chosen }) => [
    describeTuned({ [setting]: value }),
    decode_tps.toFixed(2),
    default_tps.toFixed(2),
    `${gain > 0 ? "+" : ""}${(100 * gain).toFixed(1)}%${chosen ? ", chosen" : ""}`,
  ]);
  return table([["Setting", "Tokens/s", "Without it", "Gain"], ...rows]);
}

async function tune(host: Host, options: TuneOptions): Promise<void> {
  const checkpoint = await openModel(host, options.model, "all", options);
  const plan = planModel(checkpoint, options, true);
  if (!plan.fits) throw new Refusal(shortfall(plan));
  const needed = PROMPT_TOKENS + options.tokens + 1;
  if (needed > plan.context)
    throw new Refusal(`A trial needs a context of ${needed}, but has ${plan.context}. Lower --tokens, or raise --ctx.`);

  // The default budget moves with the free memory, and all trials need the same.
  const fixed: Settings = { ...options, ram: plan.budget_bytes / 1e9 };
  const planFor = (values: Settings): Plan => planModel(checkpoint, { ...fixed, ...values }, true);
  const { cores } = await askEngine(await host.engine(checkpoint.family), ["info"]);
  const choices = choicesFor(plan, Number(cores))
    .map(({ knob, values }) => ({ knob, values: values.filter((value) => planFor({ [knob]: value }).fits) }))
    .filter(({ knob, values }) => isOpen(knob, options) && values.length > 0);
  const trials = options.repeats * choices.reduce((sum, { values }) => sum + values.length + 1, 0);
  let done = 0;
  const trial: Trial = async (values, seed) => {
    log(`Trial ${++done} of ${trials} with the ${plan.family} engine: ${describeTuned(values) || "the defaults"}`);
    const words = new RandomBytes(seed, "prompt").words(PROMPT_TOKENS);
    const prompt = [...words].map((word) => word % checkpoint.sizes.vocabulary);
    // The model's own text routes as real use does. The first new token comes from the prompt.
    const request = { prompt, maxTokens: options.tokens + 1, temperature: 1, seed };
    const settings = { ...fixed, ...values };
    const { ids, stats } = await withEngine(host, checkpoint, planFor(values), settings, (engine) =>
      engine.generate(request),
    );
    return { ids, rate: stats.decode_tps };
  };
  const { best, findings } = await search(choices, trial, options);

  const [profile, budget] = [profileOf(checkpoint, options), budgetClass(plan)];
  const classes = profile.read() ?? {};
  const untried = Object.entries(classes[budget] ?? {}).filter(([name]) => !isOpen(name as Knob, options));
  const settings = { ...Object.fromEntries(untried), ...best };
  const saved = profile.write({ ...classes, [budget]: settings });
  if (options.json) {
    const result = { budget_class: budget, settings, trials: findings, profile: saved ? profile.path : null };
    return printJson({ family: plan.family, ...result });
  }
  print(findings.length > 0 ? report(findings) : "There is no setting left to try.");
  const outcome = describeTuned(settings) || "the defaults";
  print(saved ? `Saved in ${profile.path}: later runs (${budget}) use ${outcome}.` : `Not saved. Use ${outcome}.`);
}

export function addTune(program: Command, host: Host): void {
  const share = { expects: "a share from 0 to 1, such as 0.03 for 3%", schema: number.pipe(z.number().min(0).max(1)) };
  withSettings(program.command("tune").description("find and save the settings that decode a model fastest here"), [
    "model",
    ...LOAD_SETTINGS,
  ])
    .addOption(typedOption("--tokens <N>", "decode steps in a trial", whole(1)).default(16))
    .addOption(typedOption("--repeats <N>", "trials of each setting", whole(1, 1000)).default(3))
    .addOption(typedOption("--min-gain <SHARE>", "what a setting must gain to be saved", share).default(0.03))
    .option("--exact", "keep activations and state in float32")
    .option("--json", "print one JSON value")
    .action((options: TuneOptions) => tune(host, options));
}
