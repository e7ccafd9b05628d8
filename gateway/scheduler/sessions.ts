// What the engine's sessions hold, and which of them a job gets.
import { LAYOUT } from "../../launcher/limits.ts";
import type { Job } from "../service.ts";
import { reusableLength, sharedLength, stemLength } from "./prefixes.ts";
import type { Snapshots } from "./snapshots.ts";

/** Copying a token's state is far more than this many times as quick as reading the token. */
const COPY_ADVANTAGE = 16;

export class Session {
  /** The engine may not have read the last few. It compares prompts itself, so these only guide choices. */
  tokens: number[] = [];
  /** A prompt that shares so many of them goes on with this conversation. */
  stem = 0;
  /** The job that has it. */
  job: Job | undefined;
  /** Jobs that the engine isn't through with: that one, and cancelled ones ahead of it. */
  private users = 0;
  /** When it is through with them all. */
  settled: Promise<void> = Promise.resolve();
  lastTaken = 0;
  unsaved = false;

  constructor(readonly slot: number) {}

  get isIdle(): boolean {
    return this.users === 0;
  }

  /** Runs `work`, which must not reject, after the work that came before. */
  use(work: () => Promise<void>): void {
    this.users++;
    this.settled = this.settled.then(work).finally(() => this.users--);
  }

  forget(): void {
    this.tokens = [];
    this.stem = 0;
    this.unsaved = false;
  }
}

export interface Place {
  readonly session: Session;
  /** The session's, once it has read the prompt. */
  readonly stem: number;
  /** Another conversation's session, which shares enough of the prompt to be worth copying. */
  readonly donor?: Session | undefined;
}

function lowest<Item>(items: readonly Item[], cost: (item: Item) => number): Item | undefined {
  return [...items].sort((a, b) => cost(a) - cost(b))[0];
}

function onlyScores(job: Job | undefined): job is Job & { readonly echoFrom: number } {
  return job?.maxTokens === 0 && job.echoFrom !== undefined;
}

/** Options that are scored after one prefix take turns in one session, so that it is read once. */
function scoresAfterSameStem(job: Job, running: Job | undefined): boolean {
  if (!onlyScores(job) || !onlyScores(running)) return false;
  const stem = stemLength(job);
  return stem > 1 && sharedLength(job.prompt, running.prompt) >= stem;
}

export class Sessions {
  readonly all: readonly Session[];
  private taken = 0;

  constructor(
    count: number,
    private readonly snapshots: Snapshots,
  ) {
    this.all = Array.from({ length: count }, (_, slot) => new Session(slot));
  }

  /** Undefined if the job has to wait. */
  take(job: Job): Place | undefined {
    const place = this.choose(job);
    if (!place) return undefined;
    place.session.job = job;
    place.session.lastTaken = this.taken++;
    return place;
  }

  private choose(job: Job): Place | undefined {
    if (job.slot === undefined && this.all.some((session) => scoresAfterSameStem(job, session.job))) return undefined;
    const free = this.all.filter((session) => !session.job && session.slot === (job.slot ?? session.slot));
    const offers = free.map((session) => {
      const { tokens, stem } = session;
      const shared = sharedLength(tokens, job.prompt);
      const usable = Math.min(shared, reusableLength(job));
      // The last token of a reply is seldom read, so it needs no undoing.
      const gain = this.snapshots.goesBack(tokens.length - 1, usable) ? usable : 0;
      return { session, shared, gain, continues: tokens.length > 0 && shared >= stem };
    });

    const own = lowest(
      offers.filter(({ continues }) => continues),
      ({ gain, shared }) => -(gain + shared),
    );
    const richest = lowest(offers, ({ gain }) => -gain);
    if (!richest) return undefined;
    const { length } = richest.session.tokens;
    const added = richest.gain - (own?.gain ?? 0);
    const copies = added >= LAYOUT.pageTokens && added * COPY_ADVANTAGE >= length && this.snapshots.canMove(length);

    // What another conversation would lose, less what this one gains by it. Both count less as they age.
    const cost = ({ session, shared, gain }: typeof richest): number =>
      (session.tokens.length - shared - (copies ? 0 : gain)) / (this.taken - session.lastTaken + 1);
    const empty = offers.find(({ session }) => session.tokens.length === 0);
    const { session } = own ?? empty ?? lowest(offers, cost) ?? richest;
    // A question that is scored doesn't become part of the text that it is about.
    const stem = Math.min(stemLength(job), own && onlyScores(job) ? session.stem : Infinity);
    return { session, stem, donor: copies && richest.session !== session ? richest.session : undefined };
  }
}
