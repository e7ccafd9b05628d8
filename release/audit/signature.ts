// Checks a Mach-O file's ad-hoc signature: a hash of each page, which macOS compares as it loads that page.
// Unlike the rest of the file, a signature is big-endian.
import { createHash } from "node:crypto";
import { type Binary, Malformed, type Region } from "./binary.ts";

const MAGIC = { SIGNATURE: 0xfade0cc0, CODE_DIRECTORY: 0xfade0c02 };
const CS_ADHOC = 0x2;
const HASHES: Readonly<Record<number, { algorithm: string; size: number }>> = {
  1: { algorithm: "sha1", size: 20 },
  2: { algorithm: "sha256", size: 32 },
  3: { algorithm: "sha256", size: 20 },
  4: { algorithm: "sha384", size: 48 },
};
/** As powers of two: 4 KiB and 16 KiB. */
const PAGE_SHIFTS = [12, 14];

interface Blob {
  readonly slot: number;
  readonly content: Region;
}

/** The first directory, or one of up to five more that use other hashes. */
const isDirectory = ({ slot }: Blob): boolean => slot === 0 || (slot >= 0x1000 && slot < 0x1005);

function blobAt(signature: Region, name: string, offset: number): Region {
  return signature.part(name, offset, signature.u32BigEndian(offset + 4));
}

function checkDirectory(directory: Region, code: Region, blobs: readonly Blob[]): void {
  if (directory.u32BigEndian(0) !== MAGIC.CODE_DIRECTORY) throw new Malformed("its code directory is not one");
  if (!(directory.u32BigEndian(12) & CS_ADHOC)) throw new Malformed("it lacks the ad-hoc flag");
  const covered = directory.u32BigEndian(32);
  if (covered !== code.size) throw new Malformed(`it covers ${covered} of the ${code.size} bytes before it`);
  const hash = HASHES[directory.u8(37)];
  if (hash?.size !== directory.u8(36)) {
    throw new Malformed(`there is no hash of type ${directory.u8(37)} and ${directory.u8(36)} bytes`);
  }
  if (!PAGE_SHIFTS.includes(directory.u8(39))) throw new Malformed(`its pages have 2^${directory.u8(39)} bytes`);
  const pageBytes = 2 ** directory.u8(39);
  const pages = Math.ceil(code.size / pageBytes);
  if (directory.u32BigEndian(28) !== pages) {
    throw new Malformed(`it has ${directory.u32BigEndian(28)} hashes for ${pages} pages`);
  }

  const compare = (name: string, index: number, bytes: Buffer): void => {
    const stored = directory.part("a hash", directory.u32BigEndian(16) + index * hash.size, hash.size).bytes;
    const actual = createHash(hash.algorithm).update(bytes).digest().subarray(0, hash.size);
    if (!stored.equals(actual)) throw new Malformed(`${name} has changed since it was signed`);
  };
  for (let page = 0; page < pages; page++) {
    compare(`page ${page}`, page, code.bytes.subarray(page * pageBytes, (page + 1) * pageBytes));
  }
  // Requirements and entitlements have their hashes before the first page's, counting backwards.
  for (const { slot, content } of blobs) {
    if (slot > 0 && slot <= directory.u32BigEndian(24)) compare(`its part ${slot}`, -slot, content.bytes);
  }
}

/** Answers why the signature is not a valid ad-hoc one, if it isn't. */
export function signatureFault(file: Region, { offset, size }: NonNullable<Binary["signature"]>): string | undefined {
  try {
    const space = file.part("the signature", offset, size);
    if (offset + size < file.size) return `${file.size - offset - size} unsigned bytes follow it`;
    if (space.u32BigEndian(0) !== MAGIC.SIGNATURE) return "it does not begin as a signature does";
    const signature = blobAt(space, "the signature", 0);
    const blobs = [...signature.records("its index", 12, 8, signature.u32BigEndian(8))].map((entry) => ({
      slot: entry.u32BigEndian(0),
      content: blobAt(signature, "a part of the signature", entry.u32BigEndian(4)),
    }));
    if (!blobs.some(({ slot }) => slot === 0)) return "it has no code directory";
    const code = file.part("the code", 0, offset);
    for (const { content } of blobs.filter(isDirectory)) checkDirectory(content, code, blobs);
    return undefined;
  } catch (error) {
    if (error instanceof Malformed) return error.message;
    throw error;
  }
}
