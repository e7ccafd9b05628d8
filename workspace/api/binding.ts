// native/addon/binding.cc. Calls reach the engine's thread at the next `flush`, and run there in order.

/** The counters run from the engine's start. */
export interface EngineStats {
  readonly backend: "cpu" | "vulkan";
  readonly isa: string;
  readonly threads: number;
  /** Of one session. */
  readonly stateBytes: number;
  /** Forward passes. Sessions that are batched share them. */
  readonly passes: number;
  readonly expertHits: number;
  readonly expertMisses: number;
  /** Those of `expertHits` that were in VRAM. */
  readonly gpuExpertHits: number;
  readonly bytesRead: number;
}

/** What `next` answers at a turn's end, if that was a limit. Other ends are negative too. */
export const AT_LIMIT = -2;

export interface Binding {
  /** Takes the flags of `ENGINE serve`. An empty `isa` is the best. */
  load(flags: readonly string[], isa: string): Promise<unknown>;
  /** Flushes, too. Garbage collection and the end of the environment also close it. */
  close(): Promise<unknown>;
  flush(): void;
  stats(): Promise<EngineStats>;
  /** Takes the header of a MEDIA frame, for the `start` that comes next. */
  attach(slot: number, header: string, values: Float32Array): Promise<unknown>;
  /** Takes the header of a SUBMIT frame. */
  start(slot: number, header: string, prompt: Int32Array): Promise<unknown>;
  /** Samples a token. The engine reads it while the caller uses it. */
  next(slot: number): Promise<number>;
  /** Answers how many tokens the slot has read, and drops what was staged. */
  stop(slot: number): Promise<number>;
  reachable(slot: number, length: number): Promise<number>;
  /** 0 if that length is out of reach. */
  truncate(slot: number, length: number): Promise<number>;
  /** With `spare` bytes after it. */
  snapshot(slot: number, spare: number): Promise<Uint8Array>;
  /** Copies the next piece of a snapshot of `total` bytes. */
  stage(slot: number, piece: Uint8Array, offset: number, total: number): void;
  /** From what was staged. Answers the snapshot's tokens. */
  restore(slot: number): Promise<Int32Array>;
}
