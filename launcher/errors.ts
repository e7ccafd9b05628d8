/** Input that we refuse, or a check that failed. It is printed without a stack trace and exits with 1. */
export class Refusal extends Error {}

/** A wrong command line. It exits with 2. */
export class UsageError extends Refusal {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs a check. One that keeps the failure for later answers undefined. */
export type Attempt = <Value>(check: () => Value) => Value | undefined;
