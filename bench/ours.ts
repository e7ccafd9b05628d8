import { type EngineClient, type Stats, withEngine } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import type { Host } from "../launcher/host.ts";
import type { Checkpoint } from "../launcher/model/checkpoint.ts";
import { type Plan, planModel } from "../launcher/model/plan.ts";
import type { Settings } from "../launcher/settings.ts";
import { randomTokens, seededBytes } from "./random.ts";
import type { Contender } from "./turns.ts";
import { WORKLOAD } from "./workload.ts";

/** It rolls back by sending a prompt that shares only a prefix with the last one. */
export class OurContender implements Contender {
  private readonly random = seededBytes(WORKLOAD.seed);
  private readonly prefix: number[];
  private context: number[] = [];
  private seed = 0;

  constructor(
    private readonly engine: Pick<EngineClient, "generate" | "latest">,
    private readonly vocabulary: number,
    depth: number,
  ) {
    this.prefix = this.draw(depth);
  }

  get stats(): Stats {
    return this.engine.latest as Stats;
  }

  async rewind(depth: number): Promise<void> {
    this.context = this.prefix.slice(0, depth);
    // What the engine no longer holds is read here, untimed.
    if (depth > 0) await this.engine.generate({ prompt: this.context, maxTokens: 0 });
  }

  async prefill(tokens: number): Promise<number> {
    return (await this.extend(tokens, 1)).prefill_tps;
  }

  async decode(tokens: number): Promise<number> {
    // The first new token comes from the prompt, so N steps make N + 1.
    return (await this.extend(1, tokens + 1)).decode_tps;
  }

  private async extend(tokens: number, maxTokens: number): Promise<Stats> {
    const prompt = [...this.context, ...this.draw(tokens)];
    // At this temperature the reply is random too, and spreads over the experts.
    const { ids, stats } = await this.engine.generate({ prompt, maxTokens, temperature: 1e6, seed: this.seed++ });
    if (ids.length !== maxTokens) throw new Refusal(`coli made ${ids.length} tokens instead of ${maxTokens}.`);
    // The engine hasn't read the last one.
    this.context = [...prompt, ...ids.slice(0, -1)];
    return stats;
  }

  private draw(count: number): number[] {
    return [...randomTokens(this.random, count, this.vocabulary)];
  }
}

/** Keeps the whole model loaded for the time of `use`, warmed up on a prefix of `depth` tokens. */
export function withOurs<Result>(
  host: Host,
  checkpoint: Checkpoint,
  settings: Settings,
  depth: number,
  use: (ours: OurContender, plan: Plan) => Promise<Result>,
): Promise<Result> {
  const plan = planModel(checkpoint, settings, false);
  if (!plan.fits || plan.cap < plan.experts_per_layer)
    throw new Refusal(`${checkpoint.folder} does not fit in the free memory. Free some, or lower --layers.`);
  return withEngine(host, checkpoint, plan, settings, async (engine) => {
    const ours = new OurContender(engine, checkpoint.sizes.vocabulary, depth);
    await ours.rewind(depth);
    return use(ours, plan);
  });
}
