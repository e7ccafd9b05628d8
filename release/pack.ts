// Archives whose bytes depend only on the names and contents of their files. Compression is fflate's, in JavaScript,
// because the output of Node's zlib varies with its version and the processor.
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync, unzipSync, type Zippable, zipSync } from "fflate";
import { extract, Header, Pax } from "tar";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { makeFolder, writeAtomically } from "../launcher/files.ts";
import { modeOf } from "./contents/modes.ts";

interface Entry {
  /** From the archive's top. A folder's ends in a slash. */
  readonly path: string;
  readonly data: Uint8Array;
}

const DEFAULT_TIME = Date.UTC(2000, 0, 1);
/** The dates that a zip can be given. */
const FIRST_ZIP_TIME = Date.UTC(1980, 0, 1);
const END_OF_ZIP_TIME = Date.UTC(2100, 0, 1);
/** On engines, this takes 30% less time than the usual 6, for 2% more bytes. */
const LEVEL = 3;
const TAR_BLOCK = 512;
const GZIP_SYSTEM = { offset: 9, unknown: 255 };
const ZIP_UNIX = { system: 3, file: 0o100000, folder: 0o040000 };

const isFolder = (path: string): boolean => path.endsWith("/");
const archivedMode = (path: string): number => modeOf(path.slice(path.indexOf("/") + 1));

function isZip(file: string): boolean {
  if (!/\.(zip|tar\.gz)$/i.test(file)) throw new Refusal(`${file}: an archive's name must end in .tar.gz or .zip.`);
  return /\.zip$/i.test(file);
}

/** The date of every entry. */
export function archiveDate(): Date {
  const seconds = process.env.SOURCE_DATE_EPOCH?.trim();
  if (!seconds) return new Date(DEFAULT_TIME);
  if (/^\d+$/.test(seconds) && Number(seconds) * 1000 < END_OF_ZIP_TIME) return new Date(Number(seconds) * 1000);
  throw new Refusal(
    `SOURCE_DATE_EPOCH is ${JSON.stringify(seconds)}, but must be whole seconds since 1970, before the year 2100. Correct it or unset it.`,
  );
}

function entriesOf(parent: string, path: string): Entry[] {
  const place = join(parent, path);
  if (!statSync(place).isDirectory()) return [{ path, data: readFileSync(place) }];
  const names = readdirSync(place).sort();
  return [
    { path: `${path}/`, data: new Uint8Array() },
    ...names.flatMap((name) => entriesOf(parent, `${path}/${name}`)),
  ];
}

function tarGz(entries: readonly Entry[], mtime: Date): Uint8Array {
  const blocks = entries.flatMap(({ path, data }) => {
    const type = isFolder(path) ? "Directory" : "File";
    const header = Buffer.alloc(TAR_BLOCK);
    const fields = { path, mtime, mode: archivedMode(path), size: data.length, uid: 0, gid: 0 };
    const needsPax = new Header({ ...fields, type }).encode(header);
    const padding = Buffer.alloc((TAR_BLOCK - (data.length % TAR_BLOCK)) % TAR_BLOCK);
    return [...(needsPax ? [new Pax({ path, mtime }).encode()] : []), header, data, padding];
  });
  const bytes = gzipSync(Buffer.concat([...blocks, Buffer.alloc(2 * TAR_BLOCK)]), { level: LEVEL, mtime: 0 });
  bytes[GZIP_SYSTEM.offset] = GZIP_SYSTEM.unknown;
  return bytes;
}

/** A zip holds local time, and some zones skip an hour, so no shifted date would do for all of them. */
function inUtc<Result>(work: () => Result): Result {
  const zone = process.env.TZ;
  process.env.TZ = "UTC";
  try {
    return work();
  } finally {
    if (zone === undefined) delete process.env.TZ;
    else process.env.TZ = zone;
  }
}

function zip(entries: readonly Entry[], date: Date): Uint8Array {
  const files: Zippable = {};
  for (const { path, data } of entries) {
    const kind = isFolder(path) ? ZIP_UNIX.folder : ZIP_UNIX.file;
    files[path] = [data, { attrs: (kind | archivedMode(path)) * 2 ** 16, level: data.length > 0 ? LEVEL : 0 }];
  }
  return inUtc(() => zipSync(files, { os: ZIP_UNIX.system, mtime: Math.max(date.getTime(), FIRST_ZIP_TIME) }));
}

function unzip(file: string, into: string): void {
  for (const [path, data] of Object.entries(unzipSync(readFileSync(file)))) {
    if (path.split(/[/\\]/).includes("..")) throw new Error(`${path} lies outside its folder`);
    const place = join(into, path);
    makeFolder(isFolder(path) ? place : dirname(place));
    if (!isFolder(path)) writeFileSync(place, data, { mode: archivedMode(path) });
  }
}

/** Packs `parent/folder` into `file`, a .tar.gz or a .zip that holds the one folder. */
export async function pack(parent: string, folder: string, file: string): Promise<void> {
  const encode = isZip(file) ? zip : tarGz;
  writeAtomically(file, encode(entriesOf(parent, folder), archiveDate()));
}

export async function unpack(file: string, into: string): Promise<void> {
  const zipped = isZip(file);
  makeFolder(into);
  try {
    if (zipped) unzip(file, into);
    else await extract({ file, cwd: into, strict: true, preserveOwner: false });
  } catch (error) {
    throw new Refusal(`Cannot unpack ${file} (${messageOf(error)}). Pack or download it again.`);
  }
}
