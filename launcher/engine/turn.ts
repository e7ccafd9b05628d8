// What a turn may ask of the engine's sampler.

export interface Sampling {
  /** 0, the default, is greedy. */
  readonly temperature?: number | undefined;
  readonly topK?: number | undefined;
  readonly topP?: number | undefined;
  readonly seed?: number | undefined;
  /** As OpenAI defines them, over the reply's tokens. */
  readonly presencePenalty?: number | undefined;
  readonly frequencyPenalty?: number | undefined;
  /** As transformers defines it, over the prompt's tokens too. */
  readonly repetitionPenalty?: number | undefined;
}

/** Natural logarithms of the model's own softmax, before temperature, penalties and constraints. */
export interface Logprobs {
  readonly logprob: number;
  /** The likeliest first. */
  readonly top: readonly { readonly id: number; readonly logprob: number }[];
}

/** Decides which tokens may come next. The engine samples among them, stop tokens included. */
export interface TokenConstraint {
  /** Token `id` is allowed if bit `id % 32` of word `id >> 5` is set. Undefined allows all. */
  mask(): Int32Array | undefined | Promise<Int32Array | undefined>;
  /**
   * A spelling of the text that must come next, if any, to draft from. It is asked for just ahead of `mask`.
   * Under a constraint without this method, each token takes a pass of its own.
   */
  forced?(): readonly number[] | Promise<readonly number[]>;
  accept(id: number): void;
}
