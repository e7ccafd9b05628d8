// Counts the experts that prompts are routed to, in the time that other requests leave free.
import { setTimeout as sleep } from "node:timers/promises";
import type { Routed } from "../../launcher/engine/telemetry.ts";
import type { TokenConstraint } from "../../launcher/engine/turn.ts";
import { Refusal } from "../../launcher/errors.ts";
import type { Service } from "../service.ts";
import type { TopicCounts } from "./lift.ts";
import type { Topics } from "./topics.ts";

const POLL_MS = 100;

export interface Survey {
  readonly service: Service;
  readonly topics: Topics;
  encode(text: string): readonly number[];
}

export interface Watcher {
  readonly signal: AbortSignal;
  waiting(isWaiting: boolean): void;
  promptDone(): void;
}

/** Makes the reply spell these tokens, and then leaves it free. */
function spelling(tokens: readonly number[], vocabulary: number): TokenConstraint {
  let at = 0;
  return {
    mask() {
      const id = tokens[at];
      if (id === undefined) return undefined;
      const mask = new Int32Array(Math.ceil(vocabulary / 32));
      mask[id >> 5] = 1 << (id % 32);
      return mask;
    },
    accept: () => void at++,
  };
}

function isFree(service: Service): boolean {
  const { state, scheduler } = service.status();
  return state !== "restarting" && scheduler.active + scheduler.queued === 0;
}

/**
 * The experts of each token from `from` on. An engine reports the routes of a pass, not of a token or a request. So
 * the tokens are fed as a forced reply, one a pass, and it ends early as soon as another request arrives.
 */
async function readAlone(
  service: Service,
  tokens: readonly number[],
  from: number,
  signal: AbortSignal,
): Promise<{ steps: Routed[]; yielded: boolean }> {
  const forced = tokens.slice(from);
  const admittedBefore = service.status().scheduler.admitted;
  const steps: Routed[] = [];
  let yielded = false;
  const isAlone = (): boolean => {
    const { queued, admitted } = service.status().scheduler;
    yielded ||= queued > 0 || admitted > admittedBefore + 1;
    return !yielded;
  };
  const generation = await service.submit({
    prompt: tokens.slice(0, from),
    // A reply's last token is never read.
    maxTokens: forced.length + 1,
    constraint: spelling(forced, service.checkpoint.sizes.vocabulary),
    onRouted: (step) => void (isAlone() && steps.push(step)),
    signal,
  });
  for await (const _ of generation) if (!isAlone()) break;
  await generation.outcome();
  return { steps: steps.slice(0, forced.length), yielded };
}

export async function countRoutes({ service, topics, encode }: Survey, watcher: Watcher): Promise<TopicCounts[]> {
  const { signal } = watcher;
  const { rows = 0, cols = 0 } = service.status().telemetry.experts ?? {};
  const counts: TopicCounts[] = [];
  for (const [name, prompts] of Object.entries(topics)) {
    const topic = { name, tokens: 0, routed: new Uint32Array(rows * cols) };
    for (const prompt of prompts) {
      const tokens = encode(prompt).slice(0, service.plan.context - 2);
      // The first token has no context, and is routed alike in every topic.
      for (let from = 1; from < tokens.length; ) {
        while (!isFree(service)) {
          watcher.waiting(true);
          await sleep(POLL_MS, undefined, { signal });
        }
        watcher.waiting(false);
        const { steps, yielded } = await readAlone(service, tokens, from, signal);
        if (steps.length === 0 && !yielded) throw new Error("The engine reported no routes.");
        for (const cell of steps.flatMap((step) => step.flatMap((row, at) => row.map((expert) => at * cols + expert))))
          topic.routed[cell] = (topic.routed[cell] ?? 0) + 1;
        topic.tokens += steps.length;
        from += steps.length;
      }
      watcher.promptDone();
    }
    if (topic.tokens === 0) throw new Refusal(`A context of ${service.plan.context} holds no prompt. Raise --ctx.`);
    counts.push(topic);
  }
  return counts;
}
