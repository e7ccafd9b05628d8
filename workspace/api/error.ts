/** `refused`: bad input, or a model that can't load. `busy`, `closed`: a call out of order. `failed`: a fault in a turn. */
export type ColiErrorCode = "refused" | "busy" | "closed" | "failed";

export class ColiError extends Error {
  override readonly name = "ColiError";

  constructor(
    readonly code: ColiErrorCode,
    message: string,
  ) {
    super(message);
  }
}
