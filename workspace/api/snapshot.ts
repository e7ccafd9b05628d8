// A Session's snapshot is the runtime's, then a trailer: the tokens that it holds and hasn't read, their count, the
// count of all its tokens, and a checksum of those.
import { createHash } from "node:crypto";
import { ColiError } from "./error.ts";

const CHECKSUM_BYTES = 8;

function checksum(bytes: Uint8Array): Buffer {
  return createHash("sha256").update(bytes).digest().subarray(0, CHECKSUM_BYTES);
}

export function trailerOf(tokens: readonly number[], read: number): Uint8Array {
  const body = new Uint8Array(Int32Array.from([...tokens.slice(read), tokens.length - read, tokens.length]).buffer);
  return Buffer.concat([body, checksum(body)]);
}

export function splitSnapshot(snapshot: Uint8Array, context: number): { state: Uint8Array; unread: Int32Array } {
  const end = snapshot.length - CHECKSUM_BYTES;
  const words = (from: number, to: number): Int32Array =>
    new Int32Array(new Uint8Array(snapshot.subarray(from, to)).buffer);
  const [count = Infinity, length = 0] = end < 8 ? [] : words(end - 8, end);
  const start = end - 8 - 4 * count;
  if (count < 0 || start <= 0 || !checksum(snapshot.subarray(start, end)).equals(snapshot.subarray(end)))
    throw new ColiError("refused", "The snapshot is damaged. Append the sequence's tokens instead.");
  if (length > context)
    throw new ColiError(
      "refused",
      `The snapshot has ${length} tokens, but the context is ${context}. Raise the option ctx.`,
    );
  return { state: snapshot.subarray(0, start), unread: words(start, end - 8) };
}
