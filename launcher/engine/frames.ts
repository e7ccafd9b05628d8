// The engine's side of the serve protocol, as frames (docs/protocol.md).
import type { Readable } from "node:stream";

export interface Frame {
  /** The verb first. */
  readonly fields: readonly string[];
  readonly payload: Buffer;
}

/** These have the payload's length in their third field. */
const WITH_PAYLOAD = new Set(["DATA", "ECHO", "GUESS", "LOGITS", "STATE", "TRACE"]);

/** Bytes from a stream, joined only when they are asked for, so a large payload is copied once. */
class Received {
  private chunks: Buffer[] = [];
  length = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.length += chunk.length;
  }

  whole(): Buffer {
    if (this.chunks.length !== 1) this.chunks = [Buffer.concat(this.chunks)];
    return this.chunks[0] as Buffer;
  }

  /** `bytes`, and the newline after them. */
  take(bytes: number): Buffer {
    const all = this.whole();
    this.chunks = [all.subarray(bytes + 1)];
    this.length -= bytes + 1;
    return all.subarray(0, bytes);
  }
}

export async function* readFrames(stream: Readable): AsyncGenerator<Frame, void> {
  const received = new Received();
  let fields: string[] | undefined;
  for await (const chunk of stream) {
    received.add(chunk);
    for (;;) {
      if (!fields) {
        const end = received.whole().indexOf("\n");
        if (end < 0) break;
        fields = received.take(end).toString().split(" ");
      }
      const hasPayload = WITH_PAYLOAD.has(fields[0] as string);
      if (hasPayload && received.length <= Number(fields[2])) break;
      yield { fields, payload: hasPayload ? received.take(Number(fields[2])) : Buffer.alloc(0) };
      fields = undefined;
    }
  }
}

/** The `key=value` fields of a frame. */
export function keyedFields({ fields }: Frame): Readonly<Record<string, string>> {
  return Object.fromEntries(fields.filter((field) => field.includes("=")).map((field) => field.split("=")));
}
