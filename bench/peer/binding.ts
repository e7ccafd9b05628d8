// The part of node-llama-cpp that we use, typed here because it is not a dependency. Members with an underscore are
// its native addon, which calls llama_decode without queueing or sampling; they hold for the pinned version only.

export interface Binding {
  getLlama(options: Record<string, unknown>): Promise<Llama>;
}

export interface Llama {
  systemInfo: string;
  llamaCppRelease: { release: string };
  loadModel(options: Record<string, unknown>): Promise<Model>;
  _bindings: { AddonSampler: new (model: unknown) => Sampler };
}

export interface Model {
  createContext(options: Record<string, unknown>): Promise<Context>;
  _model: unknown;
}

export interface Context {
  dispose(): Promise<void>;
  _ctx: NativeContext;
}

export interface Sampler {
  applyConfig(config: { temperature: number }): void;
}

export interface NativeContext {
  getThreads(): number;
  initBatch(size: number): void;
  addToBatch(sequence: number, position: number, tokens: Uint32Array, logitRows: Uint32Array): void;
  decodeBatch(): Promise<void>;
  disposeSequence(sequence: number): void;
  /** An `end` of -1 is the sequence's. */
  removeTokenCellsFromSequence(sequence: number, start: number, end: number): boolean;
  getSequenceKvCacheMaxPosition(sequence: number): number;
  saveSequenceStateToFile(path: string, sequence: number, tokens: Uint32Array): Promise<number>;
  loadSequenceStateFromFile(path: string, sequence: number, mostTokens: number): Promise<Uint32Array>;
  /** A row of -1 is the last. The result's fourth item alternates tokens and their logits. */
  sampleToken(
    row: number,
    sampler: Sampler,
    probabilities: false,
    confidence: false,
    logits: true,
  ): Promise<[number, undefined, undefined, number[] | undefined]>;
}
