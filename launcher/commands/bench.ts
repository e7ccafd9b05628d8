import { type Command, Option } from "commander";
import { type EngineClient, type Stats, withEngine } from "../engine/client.ts";
import { Refusal, UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import { median } from "../median.ts";
import { planModel } from "../model/plan.ts";
import { print, printJson, table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { LOAD_SETTINGS, type Settings, typedOption, whole, withSettings } from "../settings.ts";
import { probeMemory } from "../streaming/probes.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { RandomBytes } from "../synth/random.ts";
import { openModel } from "./open-model.ts";

interface BenchOptions extends Settings {
  readonly promptTokens: number;
  readonly maxTokens: number;
  readonly repeats: number;
  readonly quality?: boolean;
  readonly text?: string;
  readonly json?: boolean;
}

/** Prompts and replies are random tokens, so that they spread over the experts. The first round only warms up. */
async function measure(engine: EngineClient, vocabulary: number, options: BenchOptions): Promise<Stats[]> {
  const rounds: Stats[] = [];
  for (let round = 0; round <= options.repeats; round++) {
    const words = new RandomBytes(round, "prompt").words(options.promptTokens);
    // A first token of its own keeps the engine from reusing the last round's state.
    const prompt = [round % vocabulary, ...words.subarray(1).map((word) => word % vocabulary)];
    // The first new token comes from the prefill, so N decode steps make N + 1.
    const maxTokens = round === 0 ? 2 : options.maxTokens + 1;
    rounds.push((await engine.generate({ prompt, maxTokens, temperature: 1e6, seed: round })).stats);
  }
  return rounds.slice(1);
}

async function bench(host: Host, given: BenchOptions): Promise<void> {
  // No draft head predicts random tokens, so one drafts only when asked to.
  const options = given.mtp || given.draftCorpus ? given : { ...given, draft: given.draft ?? 0 };
  if (options.text !== undefined && !options.quality) throw new UsageError("--text is read only with --quality.");
  const checkpoint = await openModel(host, options.model, "all", options);
  if (options.quality) return (await import("../quality/report.ts")).reportQuality(host, checkpoint, options);
  const tokens = options.promptTokens + options.maxTokens + 1;
  const ctx = options.ctx ?? Math.min(tokens, checkpoint.sizes.maxContext);
  const settings = withTuning(checkpoint, { ...options, ctx }, false);
  const plan = planModel(checkpoint, settings, false);
  if (tokens > plan.context) {
    throw new Refusal(
      `The benchmark needs a context of ${tokens}, but has ${plan.context}. Lower --prompt-tokens or --max-tokens.`,
    );
  }
  const rounds = await withEngine(host, checkpoint, plan, settings, (engine) =>
    measure(engine, checkpoint.sizes.vocabulary, options),
  );
  // The probe measures RAM, which says nothing of a GPU's memory.
  const bandwidth = plan.gpu ? null : await probeMemory(await host.engine(checkpoint.family), settings.threads);
  const decodeRate = median(rounds.map((round) => round.decode_tps));
  const result = {
    family: plan.family,
    prompt_tokens: options.promptTokens,
    decode_tokens: options.maxTokens,
    repeats: options.repeats,
    ...(rounds.at(-1) as Stats),
    prefill_tps: median(rounds.map((round) => round.prefill_tps)),
    decode_tps: decodeRate,
    token_bytes: plan.token_bytes,
    bandwidth_bytes_per_s: bandwidth,
    bandwidth_share: bandwidth && (decodeRate * plan.token_bytes) / bandwidth,
    planned_ram_bytes: plan.ram_bytes,
  };
  if (options.json) return printJson(result);
  const rate = decodeRate * plan.token_bytes;
  const reading = bandwidth
    ? `${((100 * rate) / bandwidth).toFixed(0)}% of ${formatBytes(bandwidth)}`
    : formatBytes(rate);
  print(
    table([
      ["Engine", `${result.family}, ${plan.gpu ? `${result.backend}, ` : ""}${result.isa}, ${result.threads} threads`],
      ["Load", `${result.load_s.toFixed(2)} s`],
      ["Prefill", `${result.prefill_tps.toFixed(1)} tokens/s over ${result.prompt_tokens}`],
      ["Decode", `${result.decode_tps.toFixed(1)} tokens/s over ${result.decode_tokens}`],
      ["Bandwidth", `decode reads ${formatBytes(plan.token_bytes)} a token: ${reading}/s`],
      ["Peak memory", `${formatBytes(result.peak_rss_bytes)}; planned ${formatBytes(plan.ram_bytes)}`],
    ]),
  );
}

export function addBench(program: Command, host: Host): void {
  withSettings(
    program.command("bench").description("measure a model's speed on random tokens, or its quality on a text"),
    ["model", ...LOAD_SETTINGS],
  )
    .addOption(typedOption("--prompt-tokens <N>", "tokens to prefill", whole(1)).default(512))
    .addOption(typedOption("--max-tokens <N>", "decode steps", whole(1)).default(64))
    .addOption(typedOption("--repeats <N>", "rounds after the warm-up; the median counts", whole(1, 1000)).default(3))
    .addOption(
      new Option(
        "--quality",
        "measure perplexity and KL divergence against --exact on the weights as stored",
      ).conflicts(["promptTokens", "maxTokens", "repeats"]),
    )
    .option("--text <FILE>", "with --quality, a UTF-8 text to use instead of the built-in one")
    .option("--exact", "keep activations and state in float32")
    .option("--json", "print one JSON value")
    .action((options: BenchOptions) => bench(host, options));
}
