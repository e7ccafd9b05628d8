// The lengths of a prompt that matter for reuse.
import { cells } from "../../launcher/media/media.ts";
import type { Job } from "../service.ts";

export function sharedLength<Item>(a: ArrayLike<Item>, b: ArrayLike<Item>): number {
  const most = Math.min(a.length, b.length);
  let length = 0;
  while (length < most && a[length] === b[length]) length++;
  return length;
}

export function isPrefix(short: ArrayLike<number>, long: ArrayLike<number>): boolean {
  return short.length <= long.length && sharedLength(short, long) === short.length;
}

/** A token whose logits are wanted is always read again. */
export function reusableLength({ prompt, echoFrom = prompt.length }: Job): number {
  return echoFrom - 1;
}

/** A later prompt that shares this much goes on with the job's conversation. */
export function stemLength({ prompt, echoFrom = prompt.length, stableLength = echoFrom }: Job): number {
  return Math.max(1, Math.min(stableLength, echoFrom));
}

/** Where later prompts are likely to fork from this one, ascending. */
export function forkPoints(job: Job): number[] {
  const most = reusableLength(job);
  const stable = Math.min(job.stableLength ?? most, most);
  const cutsItem = (length: number): boolean =>
    (job.media ?? []).some(({ position, layout }) => position < length && length < position + cells(layout));
  const lengths = job.echoFrom !== undefined && stable < most ? [stable, most] : [stable];
  return lengths.filter((length) => length > 0 && !cutsItem(length));
}
