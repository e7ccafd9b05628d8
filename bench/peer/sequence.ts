import { existsSync, renameSync } from "node:fs";
import { Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { randomTokens, seededBytes } from "../random.ts";
import type { Contender } from "../turns.ts";
import { WORKLOAD } from "../workload.ts";
import type { Context, NativeContext } from "./binding.ts";
import type { LoadRequest } from "./protocol.ts";

export const BATCH_TOKENS = 512;
const SEQUENCE = 0;

/** One of llama.cpp's contexts. */
export class Sequence implements Contender {
  readonly native: NativeContext;
  private readonly random = seededBytes(WORKLOAD.seed);
  private readonly prefix: Uint32Array;
  private position = 0;

  /** `stateFile` keeps the context after the prefix: reading that takes minutes, and recurrent state can't roll back. */
  constructor(
    readonly context: Context,
    private readonly request: LoadRequest,
    private readonly stateFile: string,
  ) {
    this.native = context._ctx;
    this.prefix = this.draw(request.depth);
  }

  async rewind(depth: number): Promise<void> {
    this.native.disposeSequence(SEQUENCE);
    this.position = 0;
    if (depth === 0) return;
    if (existsSync(this.stateFile)) {
      await this.native.loadSequenceStateFromFile(this.stateFile, SEQUENCE, this.request.context);
    } else {
      await this.fill();
    }
    if (depth < this.prefix.length) this.native.removeTokenCellsFromSequence(SEQUENCE, depth, -1);
    this.position = this.native.getSequenceKvCacheMaxPosition(SEQUENCE) + 1;
    if (this.position !== depth) {
      throw new Refusal(`It holds ${this.position} tokens instead of ${depth}. Delete ${this.stateFile}.`);
    }
  }

  async prefill(tokens: number): Promise<number> {
    return tokens / (await this.timeBatch(this.draw(tokens)));
  }

  async decode(tokens: number): Promise<number> {
    await this.timeBatch(this.draw(1));
    let seconds = 0;
    for (let step = 0; step < tokens; step++) seconds += await this.timeBatch(this.draw(1));
    return tokens / seconds;
  }

  private async fill(): Promise<void> {
    log(`Writing ${this.stateFile}`);
    while (this.position < this.prefix.length) {
      await this.timeBatch(this.prefix.slice(this.position, this.position + BATCH_TOKENS));
    }
    const partial = `${this.stateFile}.partial`;
    await this.native.saveSequenceStateToFile(partial, SEQUENCE, this.prefix);
    renameSync(partial, this.stateFile);
  }

  /** The seconds of one llama_decode call that yields logits for its last token only. */
  private async timeBatch(tokens: Uint32Array): Promise<number> {
    this.native.initBatch(tokens.length);
    this.native.addToBatch(SEQUENCE, this.position, tokens, Uint32Array.of(tokens.length - 1));
    this.position += tokens.length;
    const started = performance.now();
    await this.native.decodeBatch();
    return (performance.now() - started) / 1000;
  }

  private draw(count: number): Uint32Array {
    return randomTokens(this.random, count, this.request.vocabulary);
  }
}
