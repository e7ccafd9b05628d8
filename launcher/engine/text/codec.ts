// Colibrì's frames to an engine. Each is read whole before anything judges it, so a refused one leaves the stream in step.

export interface Received {
  /** The verb first. Each character is one byte. */
  readonly fields: readonly string[];
  readonly payload: Buffer;
  /** What SUBMIT has after its prompt. */
  readonly extension: Buffer;
  /** Why it can't be used. */
  readonly fault: string | undefined;
}

const HEADER_BYTES = 4096;
const FIELDS = 12;
const PAYLOAD_BYTES = 16 << 20;
const EXTENSION_BYTES = 16 << 20;
const NEWLINE = 10;
const NOTHING: Buffer = Buffer.alloc(0);

/** The field that counts each verb's payload; 0 for none. */
const LENGTH_FIELDS = new Map(Object.entries({ SUBMIT: 3, DECIDE: 3, IMAGE: 2, STOP: 0, CANCEL: 0 }));
export const EXTENSION_FIELD = 7;

export function countIn(field: string | undefined): number | undefined {
  return field !== undefined && /^\d{1,15}$/.test(field) ? Number(field) : undefined;
}

/** Each read answers undefined if the stream ends first, and keeps no more than `keep` bytes. */
class Input {
  private rest = NOTHING;

  constructor(private readonly chunks: AsyncIterator<Buffer>) {}

  private async read(keep: number, end: (rest: Buffer, passed: number) => number): Promise<Buffer | undefined> {
    const kept: Buffer[] = [];
    for (let passed = 0; ; ) {
      const at = end(this.rest, passed);
      const piece = at < 0 ? this.rest : this.rest.subarray(0, at);
      if (passed < keep) kept.push(piece.subarray(0, keep - passed));
      passed += piece.length;
      this.rest = this.rest.subarray(piece.length);
      if (at >= 0) return Buffer.concat(kept);
      const { done, value } = await this.chunks.next();
      if (done) return undefined;
      this.rest = value;
    }
  }

  bytes(count: number, keep: number): Promise<Buffer | undefined> {
    return this.read(keep, (rest, passed) => (passed + rest.length >= count ? count - passed : -1));
  }

  async line(keep: number): Promise<Buffer | undefined> {
    const line = await this.read(keep, (rest) => rest.indexOf(NEWLINE));
    this.rest = this.rest.subarray(1);
    return line;
  }
}

/** Skips blank lines and unknown verbs. A frame that the stream's end cuts short is dropped, as is an image's payload past `imageBytes`. */
export async function* receive(stream: AsyncIterable<Buffer>, imageBytes = 0): AsyncGenerator<Received, void> {
  const input = new Input(stream[Symbol.asyncIterator]());
  for (;;) {
    const header = await input.line(HEADER_BYTES + 1);
    if (!header) return;
    const fields = header.toString("latin1").match(/[^ \t\r]+/g) ?? [];
    const lengthField = LENGTH_FIELDS.get(fields[0] ?? "");
    if (lengthField === undefined) continue;
    let fault: string | undefined;
    if (fields.length > FIELDS) fault = "BAD_REQUEST The header has too many fields.";
    if (header.length > HEADER_BYTES) fault = `BAD_REQUEST The header is longer than ${HEADER_BYTES} bytes.`;
    const bytes = countIn(fields[lengthField]);
    if (bytes === undefined) {
      if (lengthField) fault = "BAD_REQUEST The header gives no payload length.";
      yield { fields, payload: NOTHING, extension: NOTHING, fault };
      continue;
    }
    const isSubmit = fields[0] === "SUBMIT";
    const extra = (isSubmit && countIn(fields[EXTENSION_FIELD])) || 0;
    if (isSubmit && (bytes > PAYLOAD_BYTES || extra > EXTENSION_BYTES)) fault = "BAD_REQUEST The payload is too large.";
    const isWanted = isSubmit || (fields[0] === "IMAGE" && bytes <= imageBytes);
    const keep = isWanted && !fault ? Infinity : 0;
    const payload = await input.bytes(bytes, keep);
    const extension = payload && (await input.bytes(extra, keep));
    const rest = extension && (await input.line(1));
    if (!payload || !extension || !rest) return;
    if (rest.length > 0) fault = "BAD_FRAME The payload is not followed by a newline.";
    yield { fields, payload, extension, fault };
  }
}
