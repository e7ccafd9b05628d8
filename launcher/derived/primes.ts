import { checkPrimeSync } from "node:crypto";

/** A table's every part asks for the same primes. */
const found = new Map<number, number[]>();

/** `count` consecutive primes from `start` up, after the first `skip`. */
export function primesFrom(start: number, skip: number, count: number): number[] {
  const primes = found.get(start) ?? [];
  found.set(start, primes);
  for (let number = (primes.at(-1) ?? start - 1) + 1; primes.length < skip + count; number++) {
    if (checkPrimeSync(BigInt(number))) primes.push(number);
  }
  return primes.slice(skip, skip + count);
}
