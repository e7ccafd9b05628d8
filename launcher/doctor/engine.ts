// The checks that start an engine.
import { withEngine } from "../engine/client.ts";
import { askEngine } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Plan } from "../model/plan.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import type { Findings } from "./findings.ts";

export const REINSTALL = "Unpack the archive again, or run `coli build` in a clone.";
const DEEP_TOKENS = 4;

/** As the executable itself tells it. */
export interface EngineReport {
  readonly executable: string;
  readonly family: string;
  readonly version: string;
  /** Null if COLI_ISA names one that the processor lacks. */
  readonly isa: string | null;
  readonly isas: readonly string[];
  readonly cores: number;
  /** Those that are compiled in, with the parts that each runs. */
  readonly backends: Readonly<Record<string, readonly string[]>>;
}

export function checkEngine(findings: Findings, host: Host, expected: FamilyEntry): Promise<EngineReport | undefined> {
  return findings.attempt("engine", REINSTALL, async () => {
    const executable = await host.engine(expected);
    const info = await askEngine(executable, ["info"]);
    const { family = "", version = "", cores, isas: listed = "" } = info;
    if (family !== expected.id)
      throw new Refusal(`${executable} is the engine of "${family}", and not of ${expected.id}.`);
    const isas = listed.split(",");
    const forced = process.env.COLI_ISA?.toLowerCase();
    const isa = (forced ? isas.find((name) => name === forced) : isas[0]) ?? null;
    if (isa) findings.ok("engine", `${executable}: ${family} ${version}, ${isa}, ${cores} cores.`);
    else
      findings.problem(
        "engine",
        "fail",
        `COLI_ISA=${forced} is not available on this processor.`,
        `Unset it, or choose from: ${isas.join(", ")}.`,
      );
    if (version !== host.version)
      findings.problem("engine", "warn", `The engine is version ${version}, but coli is ${host.version}.`, REINSTALL);
    if (isa === "portable") {
      const remedy =
        forced && isas.length > 1
          ? "Unset COLI_ISA."
          : "Use a processor with AVX2 or NEON's dot product, or let the virtual machine see them.";
      findings.problem("engine", "warn", "The portable kernels are much slower than the others.", remedy);
    }
    const backends = (info.backends?.split(",") ?? []).map((name) => [name, info[`parts.${name}`]?.split(",") ?? []]);
    return { executable, family, version, isa, isas, cores: Number(cores), backends: Object.fromEntries(backends) };
  });
}

export async function checkGeneration(
  findings: Findings,
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  greeting: readonly number[] = [0],
): Promise<void> {
  await findings.attempt(
    "generation",
    "Download the model again, and check the engine with `coli verify`.",
    async () => {
      const prompt = greeting.slice(0, Math.max(1, plan.context - DEEP_TOKENS));
      const { ids, logits, stats } = await withEngine(host, checkpoint, plan, settings, (engine) =>
        engine.generate({ prompt, maxTokens: DEEP_TOKENS, logits: true }),
      );
      if (!logits?.every(Number.isFinite)) throw new Refusal("The logits are not finite, so some weights are damaged.");
      const speed = `${ids.length} tokens at ${stats.decode_tps.toFixed(1)}/s`;
      findings.ok(
        "generation",
        `It loaded in ${stats.load_s.toFixed(1)} s and made ${speed}, with ${formatBytes(stats.peak_rss_bytes)} of memory.`,
      );
    },
  );
}
