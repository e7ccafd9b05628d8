// The calls that the benchmark makes of llama.cpp's process, over Node's IPC channel.

export interface LoadRequest {
  model: string;
  vocabulary: number;
  threads: number;
  context: number;
  /** The length of the prefix that `rewind` goes back into. */
  depth: number;
  mmap: boolean;
  /** A CPU library to load instead of the best one. */
  library?: string | undefined;
}

export interface PeerBuild {
  release: string;
  /** The CPU back end that is loaded, where its build has several. */
  library: string | null;
  features: string[];
  repacked_bytes: number;
}

/** `flash` chooses between two contexts, with flash attention and without. Each is opened when first named. */
export interface PeerCalls {
  load(request: LoadRequest): Promise<void>;
  rewind(flash: boolean, depth: number): Promise<void>;
  prefill(flash: boolean, tokens: number): Promise<number>;
  decode(flash: boolean, tokens: number): Promise<number>;
  requireFiniteLogits(flash: boolean): Promise<void>;
  build(): Promise<PeerBuild>;
  peakBytes(): Promise<number>;
}

export interface Call {
  name: keyof PeerCalls;
  args: unknown[];
}

export type Answer = { value: unknown } | { error: string };
