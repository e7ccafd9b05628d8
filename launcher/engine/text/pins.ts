// The prompts that `pin=1` has marked, so that those which go on from one are read and scored only from its end.
import type { EngineClient } from "../client.ts";

interface Pin {
  readonly prompt: readonly number[];
  /** Of all but the last token, whose logits score the next. A family that can go back any way needs none. */
  readonly snapshot: Uint8Array | undefined;
}

function startsWith(tokens: readonly number[], prefix: readonly number[]): boolean {
  return prefix.length <= tokens.length && prefix.every((id, at) => id === tokens[at]);
}

export class Pins {
  /** The last used comes last. */
  private pins: Pin[] = [];
  /** What each slot has read, where that is known. */
  private readonly held = new Map<number, readonly number[]>();

  constructor(
    private readonly client: EngineClient,
    private readonly most: number,
    readonly needSnapshots: boolean,
  ) {}

  /** With snapshots, the slot must hold all of the prompt but its last token. */
  async add(slot: number, prompt: readonly number[]): Promise<void> {
    const snapshot = this.needSnapshots && prompt.length > 1 ? await this.client.save(slot) : undefined;
    const others = this.pins.filter((pin) => pin.prompt.length !== prompt.length || !startsWith(pin.prompt, prompt));
    this.pins = [...others, { prompt, snapshot }].slice(-this.most);
  }

  note(slot: number, tokens: readonly number[]): void {
    this.held.set(slot, tokens);
  }

  /** Readies the slot for a prompt, and answers the length of the longest pin that it goes on from. */
  async resume(slot: number, prompt: readonly number[], scored: boolean): Promise<number> {
    const held = this.held.get(slot) ?? [];
    this.held.delete(slot);
    const shorter = this.pins.filter((pin) => pin.prompt.length < prompt.length && startsWith(prompt, pin.prompt));
    const [pin] = shorter.sort((a, b) => b.prompt.length - a.prompt.length);
    if (!pin) return 0;
    this.pins = [...this.pins.filter((each) => each !== pin), pin];
    const goesOn =
      !scored && held.length >= pin.prompt.length && held.length < prompt.length && startsWith(prompt, held);
    if (pin.snapshot && !goesOn) await this.client.restore(slot, pin.snapshot);
    return pin.prompt.length;
  }
}
