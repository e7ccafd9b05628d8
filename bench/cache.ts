// `npm run bench:cache`: the engine's expert cache against plain LRU and the offline optimum, on a real model's routing.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openModel } from "../launcher/commands/open-model.ts";
import { type Stats, withEngine } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import { discardingAfter } from "../launcher/files.ts";
import type { Host } from "../launcher/host.ts";
import type { Checkpoint } from "../launcher/model/checkpoint.ts";
import { planModel } from "../launcher/model/plan.ts";
import { log, print, table } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import { whole } from "../launcher/setting-types.ts";
import { type Settings, typedOption } from "../launcher/settings.ts";
import { stopTokens } from "../launcher/text/generation.ts";
import { loadTokenizer } from "../launcher/text/tokenizer.ts";
import { version } from "../package.json";
import { workspaceHost } from "../workspace/host.ts";
import { lruHits, optimalHits, type Steps } from "./cache/policies.ts";
import { EARLIER_PROMPTS, PROMPTS } from "./cache/prompts.ts";

const MODEL = "ibm-granite/granite-3.1-1b-a400m-instruct";
const CACHED_SHARES = [1 / 8, 1 / 4, 1 / 2, 3 / 4];

interface Played {
  /** Of each layer in each reply. */
  readonly routes: Steps[];
  readonly hits: number;
  readonly picks: number;
  readonly stats: Stats;
}

/** Answers the prompts in one engine. Only decode steps count. */
function play(host: Host, model: Checkpoint, prompts: number[][], tokens: number, given: Settings): Promise<Played> {
  // Hit rates don't depend on the drive, so the page cache may serve.
  const settings = { ...given, direct: false, ctx: Math.max(...prompts.map(({ length }) => length)) + tokens + 1 };
  return withEngine(host, model, planModel(model, settings, false), settings, async (engine) => {
    const routes: Steps[] = [];
    let [hits, picks] = [0, 0];
    for (const prompt of prompts) {
      const layers = model.inventory.expertLayers.map((): number[][] => []);
      routes.push(...layers);
      const onRouted = (step: Steps): void => {
        for (const [layer, experts] of step.entries()) layers[layer]?.push([...experts]);
      };
      const request = { prompt, maxTokens: tokens + 1, stops: stopTokens(model.folder), onRouted };
      const { decode } = (await engine.generate(request)).stats.phases;
      hits += decode.expert_hits;
      picks += decode.expert_hits + decode.expert_misses;
    }
    return { routes, hits, picks, stats: engine.latest as Stats };
  });
}

/** The engine's cache is warm from the prompt. So LRU starts with the first step's experts, and the optimum with any. */
function simulate(routes: readonly Steps[], cap: number): [lru: number, optimum: number] {
  const total = (hits: (steps: Steps) => number): number => routes.reduce((sum, steps) => sum + hits(steps), 0);
  return [
    total((steps) => lruHits([...steps.slice(0, 1), ...steps], cap)),
    total((steps) => optimalHits([[...new Set(steps.flat())], ...steps], cap)),
  ];
}

function percent(part: number, all: number): string {
  return `${((100 * part) / (all || 1)).toFixed(1)}%`;
}

async function compare(host: Host, options: { model: string; tokens: number }, usage: string): Promise<void> {
  const model = await openModel(host, options.model, "all");
  const experts = planModel(model, {}, false).experts_per_layer;
  if (experts === 0) throw new Refusal(`${options.model} has no experts. Give a Mixture-of-Experts model.`);
  const codec = loadTokenizer(model.folder, model.family);
  const answer = (prompts: readonly string[], settings: Settings): Promise<Played> => {
    const ids = prompts.map((text) => codec.encodePrompt(text, { raw: false }));
    return play(host, model, ids, options.tokens, settings);
  };
  log("Recording a history, and the routing");
  await answer(EARLIER_PROMPTS, { learns: true, usage });
  const { routes, picks } = await answer(PROMPTS, {});

  const rows = [["Slots", "LRU", "Optimum", "coli", "With pins", "Look-ahead right", "Early reads used"]];
  for (const cap of new Set(CACHED_SHARES.map((share) => Math.ceil(share * experts)))) {
    log(`Running with ${cap} slots a layer`);
    const plain = await answer(PROMPTS, { cap, pilot: false });
    const pinned = await answer(PROMPTS, { cap, pilot: false, learns: true, usage, usageSave: false, pin: "auto" });
    const piloted = await answer(PROMPTS, { cap });
    if ([plain, pinned, piloted].some((run) => JSON.stringify(run.routes) !== JSON.stringify(routes)))
      throw new Refusal(`The routing changed with --cap ${cap}, which is a fault of the engine.`);
    const ahead = piloted.stats;
    rows.push([
      `${cap} of ${experts}`,
      ...[...simulate(routes, cap), plain.hits, pinned.hits].map((hits) => percent(hits, picks)),
      percent(ahead.pilot_foreseen, ahead.pilot_predicted),
      percent(ahead.pilot_used, ahead.pilot_prefetched),
    ]);
  }
  print(table(rows));
  print(
    `\nHit rates over ${picks} routes in the decode of ${PROMPTS.length} greedy replies of ${options.model}, without ` +
      `look-ahead. The pins come from ${EARLIER_PROMPTS.length} other prompts.`,
  );
}

export function main(root: string): Promise<void> {
  const program = createProgram("npm run bench:cache --", "Compares the expert cache with other policies.", version)
    .option("--model <M>", "a Mixture-of-Experts model with a tokenizer", MODEL)
    .addOption(typedOption("--tokens <N>", "decode steps for each prompt", whole(1)).default(64))
    .action((options: { model: string; tokens: number }) => {
      const folder = mkdtempSync(join(tmpdir(), "coli-bench-"));
      return discardingAfter(folder, () => compare(workspaceHost(root), options, join(folder, "usage")));
    });
  return runProgram(program);
}
