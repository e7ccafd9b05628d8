// Through HTTP on loopback: four streams against one, and one against the bare engine.
import { openModel } from "../../launcher/commands/open-model.ts";
import { type EngineClient, engineFlags, withEngine } from "../../launcher/engine/client.ts";
import { Refusal } from "../../launcher/errors.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { describeCut, ensureCheckpoint, geometryFile, layersThatFit } from "../models.ts";
import { randomTokens, seededBytes } from "../random.ts";
import type { Outcome } from "../results.ts";
import type { ServeScenario } from "../scenarios.ts";
import type { Setup } from "../setup.ts";
import type { Check } from "../streaming/checks.ts";
import { takeTurn } from "../turns.ts";
import { WORKLOAD } from "../workload.ts";
import { type Complete, type Completion, withServer } from "./server.ts";
import { withWords } from "./with-words.ts";

const STREAMS = 4;
const PROMPT_TOKENS = 4;
const STREAM_TOKENS = 48;
/** A few percent show only between turns that are short and many. */
const COST = { tokens: 17, turnsInRound: 10 };

function bare(engine: EngineClient): Complete {
  return async (completion) => {
    const times: number[] = [];
    await engine.generate(completion, () => times.push(performance.now()));
    return times;
  };
}

/** From the first request to the last token, so the prompts' time counts too. */
async function tokensPerSecond(complete: Complete, completions: readonly Completion[]): Promise<number> {
  const start = performance.now();
  const times = (await Promise.all(completions.map(complete))).flat();
  return (1000 * times.length) / (Math.max(...times) - start);
}

async function secondsPerToken(complete: Complete, completion: Completion): Promise<number> {
  const times = await complete(completion);
  return (Math.max(...times) - Math.min(...times)) / 1000 / (times.length - 1);
}

async function play(served: Complete, direct: Complete, vocabulary: number, rounds: number): Promise<Check[]> {
  const random = seededBytes(WORKLOAD.seed);
  let seed = 0;
  // Each stream has a prompt and a seed of its own, or they would share all their experts.
  const draw = (maxTokens: number): Completion => {
    const prompt = [...randomTokens(random, PROMPT_TOKENS, vocabulary)];
    return { prompt, maxTokens, temperature: 2, seed: seed++ };
  };
  const rate = (streams: number, complete = served): Promise<number> =>
    tokensPerSecond(
      complete,
      Array.from({ length: streams }, () => draw(STREAM_TOKENS)),
    );
  await rate(STREAMS);
  await rate(1, direct);

  const streams: Check = { measure: "streams", samples: [] };
  const gateway: Check = { measure: "gateway", samples: [] };
  for (let round = 0; round < rounds; round++) {
    for (const turn of [0, 1]) streams.samples.push(await takeTurn({ value: STREAMS, against: 1 }, turn, rate));
    for (let turn = 0; turn < COST.turnsInRound; turn++) {
      const completion = draw(COST.tokens);
      const time = (complete: Complete): Promise<number> => secondsPerToken(complete, completion);
      gateway.samples.push(await takeTurn({ value: served, against: direct }, turn, time));
    }
  }
  return [streams, gateway];
}

export async function measureServing(setup: Setup, scenario: ServeScenario): Promise<Outcome & { cut?: string }> {
  const { host, launcher } = setup.local;
  const config = geometryFile(setup.packageRoot, scenario.model.geometry);
  const layers = Math.min(await layersThatFit(setup, config, 1), setup.layers ?? Infinity);
  const checkpoint = await openModel(host, ensureCheckpoint(setup, config, layers).folder, "all");
  const settings = { ctx: WORKLOAD.context, threads: setup.threads };
  const plan = planModel(checkpoint, settings, false);
  if (!plan.fits || plan.cap < plan.experts_per_layer)
    throw new Refusal(`${checkpoint.folder} does not fit in the free memory. Free some, or lower --layers.`);
  const own = { cap: plan.cap, "kv-slots": STREAMS, "kv-save": "off", usage: "off", "no-tune-profile": true };

  return withWords(checkpoint, (model) =>
    withServer(launcher, engineFlags({ model, ...settings, ...own }), (served) =>
      withEngine(host, checkpoint, plan, settings, async (engine) => {
        const checks = await play(served, bare(engine), checkpoint.sizes.vocabulary, setup.rounds);
        const notes = [
          `Streamed completions of ${STREAM_TOKENS} random tokens after different prompts of ${PROMPT_TOKENS}, timed from the request.`,
          `A token's time is over ${COST.tokens - 1} steps, of the same tokens in both; the HTTP client shares the machine.`,
        ];
        return {
          threads: Number(engine.latest?.threads),
          measurements: [],
          checks,
          notes,
          cut: describeCut(config, layers),
        };
      }),
    ),
  );
}
