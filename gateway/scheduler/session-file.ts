// A session on disk (docs/formats.md).
import { createHash, randomBytes } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { rename } from "../../launcher/files.ts";
import type { Snapshot } from "./snapshots.ts";

export interface SavedSession {
  readonly stem: number;
  readonly state: Snapshot;
  /** From where the next prompt is likely to fork, if the state can't go back there. */
  readonly fork?: Snapshot | undefined;
}

export class UnusableFile extends Error {
  constructor(
    message: string,
    /** Whether a save may take its place. */
    readonly isReplaceable = true,
  ) {
    super(message);
  }
}

const MAGIC = "COLISES\0";
const VERSION = 1;
/** Offsets in the header. The tokens and bytes of the state, then of the fork, are four u32 from `sizes` on. */
const AT = { version: 8, stem: 12, model: 16, sizes: 48, end: 64 } as const;
const CHECKSUM_BYTES = 32;
/** Hashing a piece holds up the event loop for about a millisecond. */
const PIECE_BYTES = 1 << 20;
const DAMAGED = "it is damaged";

export const PARTIAL = ".partial";

function modelDigest(fingerprint: string): Buffer {
  return createHash("sha256").update(fingerprint).digest();
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

function* piecesOf(parts: readonly ArrayBufferView[]): Generator<Uint8Array> {
  for (const bytes of parts.map(bytesOf)) {
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
  }
}

/** False, with the old file as it was, if `goesOn` said no on the way. */
export async function writeSession(
  path: string,
  fingerprint: string,
  { stem, state, fork }: SavedSession,
  goesOn: () => boolean = () => true,
): Promise<boolean> {
  const parts = [state, ...(fork ? [fork] : [])].flatMap(({ tokens, bytes }) => [tokens, bytes]);
  const header = Buffer.alloc(AT.end);
  header.write(MAGIC, "latin1");
  header.writeUInt32LE(VERSION, AT.version);
  header.writeUInt32LE(stem, AT.stem);
  modelDigest(fingerprint).copy(header, AT.model);
  for (const [index, { length }] of parts.entries()) header.writeUInt32LE(length, AT.sizes + 4 * index);

  // Servers in two containers may have one pid.
  const partial = `${path}.${randomBytes(8).toString("hex")}${PARTIAL}`;
  const file = await open(partial, "wx", 0o600);
  try {
    const checksum = createHash("sha256");
    for (const piece of piecesOf([header, ...parts])) {
      if (!goesOn()) return false;
      checksum.update(piece);
      await file.writeFile(piece);
    }
    await file.writeFile(checksum.digest());
    await file.close();
    rename(partial, path);
    return true;
  } finally {
    await file.close();
    await rm(partial, { force: true });
  }
}

async function fill(file: FileHandle, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length; ) {
    const { bytesRead } = await file.read(bytes, at, bytes.length - at, null);
    if (bytesRead === 0) throw new UnusableFile(DAMAGED);
    at += bytesRead;
  }
}

/** `room` is asked before any memory is taken, with the bytes of the snapshots, and refuses by throwing. */
export async function readSession(
  path: string,
  fingerprint: string,
  room: (bytes: number) => void = () => {},
): Promise<SavedSession> {
  const file = await open(path, "r");
  try {
    const header = Buffer.alloc(AT.end);
    await fill(file, header.subarray(0, AT.stem));
    if (header.toString("latin1", 0, AT.version) !== MAGIC) throw new UnusableFile("it is not a session file");
    if (header.readUInt32LE(AT.version) > VERSION) throw new UnusableFile("a newer coli wrote it", false);
    await fill(file, header.subarray(AT.stem));
    if (!modelDigest(fingerprint).equals(header.subarray(AT.model, AT.sizes)))
      throw new UnusableFile("it is from another model, or from other --quant or --exact settings");

    const size = (index: number): number => header.readUInt32LE(AT.sizes + 4 * index);
    const body = 4 * size(0) + size(1) + 4 * size(2) + size(3);
    if ((await file.stat()).size !== AT.end + body + CHECKSUM_BYTES) throw new UnusableFile(DAMAGED);
    room(body);
    const state = { tokens: new Int32Array(size(0)), bytes: new Uint8Array(size(1)) };
    const fork = { tokens: new Int32Array(size(2)), bytes: new Uint8Array(size(3)) };
    const checksum = createHash("sha256").update(header);
    for (const piece of piecesOf([state.tokens, state.bytes, fork.tokens, fork.bytes])) {
      await fill(file, piece);
      checksum.update(piece);
    }
    const stored = Buffer.alloc(CHECKSUM_BYTES);
    await fill(file, stored);
    if (!stored.equals(checksum.digest())) throw new UnusableFile(DAMAGED);
    return { stem: header.readUInt32LE(AT.stem), state, fork: fork.bytes.length > 0 ? fork : undefined };
  } finally {
    await file.close();
  }
}
