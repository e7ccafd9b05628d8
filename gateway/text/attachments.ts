// The files of conversations. Every turn brings all of them again, so what a prompt needs of each is remembered, and its
// values are made only for an engine that has to read it.
import { Refusal } from "../../launcher/errors.ts";
import { requireTower } from "../../launcher/media/files.ts";
import { cells, type MediaFile, type Prepared } from "../../launcher/media/media.ts";
import { idsOf } from "../../launcher/media/place.ts";
import { prepareMedia } from "../../launcher/media/prepare.ts";
import { mostTokens, towerFor } from "../../launcher/model/towers.ts";
import type { Settings } from "../../launcher/settings.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { type JobMedia, type Service, ServiceError } from "../service.ts";

interface Known extends Omit<Prepared, "values"> {
  /** Of its rows in a prompt. */
  readonly ids: Int32Array;
}

export interface Attachment extends Known, Pick<JobMedia, "values"> {}

const MOST_FILES = 256;
const KNOWN_BYTES = 4 << 20;
/** What an entry takes beside its ids. */
const ENTRY_BYTES = 1024;
/** Enough to bring the newest files from their first decoding to the engine. */
const VALUES_BYTES = 128 << 20;

/** Past its budget, it drops the least recently used, but never the last. */
class Recent<Value> {
  private readonly entries = new Map<string, Value>();
  private bytes = 0;

  constructor(
    private readonly budget: number,
    private readonly sizeOf: (value: Value) => number,
  ) {}

  get(key: string): Value | undefined {
    const value = this.entries.get(key);
    if (value !== undefined) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    this.delete(key);
    this.bytes += this.sizeOf(value);
    for (const oldest of this.entries.keys()) if (this.bytes > this.budget) this.delete(oldest);
    this.entries.set(key, value);
  }

  private delete(key: string): void {
    const value = this.entries.get(key);
    if (value !== undefined) this.bytes -= this.sizeOf(value);
    this.entries.delete(key);
  }
}

export class Attachments {
  private readonly known = new Recent<Known>(KNOWN_BYTES, ({ ids }) => ENTRY_BYTES + ids.byteLength);
  private readonly values = new Recent<Float32Array>(VALUES_BYTES, ({ byteLength }) => byteLength);
  private lastWork: Promise<unknown> = Promise.resolve();
  /** Requests that wait for a new file to be decoded. */
  private waiting = 0;

  constructor(
    private readonly service: Service,
    private readonly settings: Settings,
  ) {}

  /** Stops at the first file that the context has no room for. */
  async read(files: readonly MediaFile[], signal?: AbortSignal): Promise<Attachment[]> {
    if (files.length > MOST_FILES)
      throw new Refusal(`The conversation has ${files.length} files, and the limit is ${MOST_FILES}. Send fewer.`);
    for (const file of files) requireTower(this.service.checkpoint, this.settings, file);
    const { context } = this.service.plan;
    const attached: Attachment[] = [];
    let tokens = 0;
    for (const file of files) {
      const key = `${file.modality} ${sha256(file.bytes)}`;
      const known = this.known.get(key) ?? (await this.learn(key, file, signal));
      tokens += cells(known.layout);
      if (tokens > context)
        throw new ServiceError(
          "context_length_exceeded",
          `The files up to ${file.name} take ${tokens} tokens, more than the context of ${context}. Send fewer, lower --${file.modality}-tokens, or raise --ctx.`,
        );
      const values = async (): Promise<Float32Array> =>
        this.values.get(key) ?? (await this.inTurn(() => this.prepare(file))).values;
      attached.push({ ...known, values });
    }
    return attached;
  }

  /** Nothing is decoded for a request that the queue would then turn away. */
  private async learn(key: string, file: MediaFile, signal: AbortSignal | undefined): Promise<Known> {
    const { active, queued, capacity, max_queue } = this.service.status().scheduler;
    if (active + queued + this.waiting >= capacity + max_queue)
      throw new ServiceError("queue_full", `The queue of ${max_queue} is full. Try again, or raise --max-queue.`);
    const decode = async (): Promise<Known> => {
      signal?.throwIfAborted();
      const { values, ...shape } = await this.prepare(file);
      const known = { ...shape, ids: idsOf({ ...shape, values }) };
      this.known.set(key, known);
      this.values.set(key, values);
      return known;
    };
    this.waiting++;
    return this.inTurn(async () => this.known.get(key) ?? decode()).finally(() => this.waiting--);
  }

  /** One at a time, since a photo takes hundreds of MB while it is decoded. */
  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.lastWork.then(work);
    this.lastWork = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  private prepare(file: MediaFile): Promise<Prepared> {
    const { checkpoint } = this.service;
    const tower = towerFor(checkpoint, file.modality);
    return prepareMedia(file, tower, checkpoint.folder, mostTokens(this.settings, file.modality));
  }
}
