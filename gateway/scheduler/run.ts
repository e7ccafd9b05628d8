// One job, from getting its session to its last token.
import type { EngineClient, Reply, Request, Turn } from "../../launcher/engine/client.ts";
import type { Routed } from "../../launcher/engine/telemetry.ts";
import type { TokenConstraint } from "../../launcher/engine/turn.ts";
import { cells, type Placed } from "../../launcher/media/media.ts";
import type { Generation, Job, Outcome, Token } from "../service.ts";
import type { Exit } from "./admission.ts";
import { asServiceError, isEngineGone } from "./faults.ts";
import { outcomeOf } from "./outcome.ts";
import { sharedLength } from "./prefixes.ts";
import { Reuse } from "./reuse.ts";
import type { Place } from "./sessions.ts";
import type { Snapshots } from "./snapshots.ts";
import { type Backlog, TokenQueue } from "./token-queue.ts";

export interface Surroundings {
  readonly engine: EngineClient;
  readonly context: number;
  readonly snapshots: Snapshots;
  readonly backlog: Backlog;
  /** Undefined while nobody listens. */
  readonly onStep: ((step: Routed) => void) | undefined;
  onToken(): void;
  /** Ahead of `onEnd`, so that the session isn't offered to a job that could wait for the next engine. */
  onEngineGone(cause: string): void;
  /** Once. The session is free for the next job, which waits for what the engine still does in it. */
  onEnd(exit: Exit, outcome: Outcome | undefined, emitted: number): void;
}

class Deferred<Value> {
  resolve!: (value: Value) => void;
  reject!: (error: unknown) => void;
  readonly promise = new Promise<Value>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

export class Run implements Generation {
  private readonly acceptance = new Deferred<Generation>();
  private readonly result = new Deferred<Outcome>();
  private readonly queue: TokenQueue;
  private turn: Turn | undefined;
  private emitted = 0;
  private stopped = false;
  private ended = false;
  private readonly abort = (): void => {
    this.queue.discard();
    this.fail("cancelled", this.job.signal?.reason);
  };

  constructor(
    private readonly job: Job,
    private readonly place: Place,
    readonly queuedSeconds: number,
    private readonly around: Surroundings,
  ) {
    this.queue = new TokenQueue(around.backlog, 4096 + 8 * job.prompt.length, (error) => this.fail("failed", error));
    this.result.promise.catch(() => {}); // the loop throws it too, and then nobody asks
  }

  start(): Promise<Generation> {
    this.job.signal?.addEventListener("abort", this.abort);
    this.place.session.use(() =>
      this.play().then(
        (outcome) => this.finish(outcome),
        (error) => {
          if (isEngineGone(error)) this.around.onEngineGone(error.message);
          this.fail("failed", asServiceError(error));
        },
      ),
    );
    return this.acceptance.promise;
  }

  [Symbol.asyncIterator](): AsyncIterator<Token, void> {
    const tokens = this.queue.read(this.job.signal);
    return {
      next: () => tokens.next(),
      return: async () => {
        this.stop();
        this.queue.discard();
        return { done: true, value: undefined };
      },
    };
  }

  stop(): void {
    if (!this.stopped) this.turn?.stop();
    this.stopped = true;
  }

  outcome(): Promise<Outcome> {
    return this.result.promise;
  }

  fail(exit: Exit, error: unknown): void {
    if (this.ended) return;
    this.turn?.cancel();
    this.queue.end({ error });
    this.acceptance.reject(error);
    this.result.reject(error);
    this.end(exit, undefined);
  }

  private finish(outcome: Outcome): void {
    if (this.ended) return;
    this.queue.end();
    this.result.resolve(outcome);
    this.end("completed", outcome);
  }

  private end(exit: Exit, outcome: Outcome | undefined): void {
    this.ended = true;
    this.job.signal?.removeEventListener("abort", this.abort);
    this.around.onEnd(exit, outcome, this.emitted);
  }

  private requireWanted(): void {
    if (this.ended) throw new Error("The job has ended.");
  }

  private async play(): Promise<Outcome> {
    const { engine, snapshots, context } = this.around;
    const { prompt } = this.job;
    const maxTokens = Math.min(this.job.maxTokens, context - prompt.length);
    this.requireWanted();
    const reuse = new Reuse(engine, snapshots, this.place, this.job);
    await reuse.approach();

    const pauses: Reply[] = [];
    for (const length of reuse.wantedSnapshots(prompt.length + maxTokens)) {
      await reuse.keepSnapshot(length, async () => {
        if (this.stopped) return false;
        const reply = await this.ask({ prompt: prompt.slice(0, length), maxTokens: 0 });
        pauses.push(reply);
        return reply.limited;
      });
    }
    const paused = this.stopped && pauses.pop();
    const last = paused ? { ...paused, limited: false } : await this.ask(this.request(maxTokens));
    return outcomeOf(pauses, last, prompt.length);
  }

  /** An item that the session keeps goes without its values. */
  private async mediaOf({ prompt, echoFrom = prompt.length }: Request): Promise<Placed[]> {
    const { slot, tokens } = this.place.session;
    const kept = await this.around.engine.reachable(slot, Math.min(sharedLength(tokens, prompt), echoFrom - 1));
    const media: Placed[] = [];
    for (const item of this.job.media ?? []) {
      if (item.position >= prompt.length) break;
      this.requireWanted();
      const isKept = item.position + cells(item.layout) <= kept;
      media.push({ ...item, values: isKept ? new Float32Array() : await item.values() });
    }
    return media;
  }

  private async ask(request: Request): Promise<Reply> {
    const media = this.job.media?.length ? await this.mediaOf(request) : [];
    this.requireWanted();
    const { session } = this.place;
    const onAccept = (): void => {
      session.tokens = [...request.prompt];
      session.stem = Math.min(this.place.stem, request.prompt.length);
      session.unsaved = true;
      this.acceptance.resolve(this);
    };
    this.turn = this.around.engine.start(session.slot, { ...request, media, onAccept });
    if (this.stopped) this.turn.stop();
    try {
      return await this.turn.done;
    } finally {
      this.turn = undefined;
    }
  }

  private request(maxTokens: number): Request {
    const { prompt, sampling, stops = [], logprobs, echoFrom, constraint, onRouted } = this.job;
    const { onStep } = this.around;
    const routed = (step: Routed): void => {
      if (!this.ended) onRouted?.(step);
      onStep?.(step);
    };
    return {
      ...sampling,
      prompt,
      maxTokens,
      stops,
      logprobs,
      echoFrom,
      constraint: constraint && this.whileWanted(constraint),
      ...((onRouted || onStep) && { onRouted: routed }),
      onToken: (id, logprobs) => {
        this.place.session.tokens.push(id);
        if (this.ended) return;
        this.emitted++;
        this.queue.push(logprobs ? { id, logprobs } : { id });
        this.around.onToken();
      },
    };
  }

  /** Its owner may dispose of it as soon as the loop has ended, which can be a pass ahead of the engine. */
  private whileWanted(constraint: TokenConstraint): TokenConstraint {
    const isWanted = (): boolean => !this.ended && !this.stopped;
    return {
      mask: () => (isWanted() ? constraint.mask() : undefined),
      ...(constraint.forced && { forced: () => (isWanted() && constraint.forced?.()) || [] }),
      accept: (id) => {
        if (isWanted()) constraint.accept(id);
      },
    };
  }
}
