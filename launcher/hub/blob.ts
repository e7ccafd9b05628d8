import { createHash } from "node:crypto";
import { createReadStream, existsSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { rename } from "../files.ts";
import type { ModelCache } from "./cache.ts";
import { Interruption, type RemoteFile } from "./repository.ts";

export interface Transfer {
  read(offset: number): AsyncIterable<Uint8Array>;
  /** Told how many of the file's bytes are on disk. */
  report(bytes: number): void;
  signal: AbortSignal;
}

const TRIES = 3;
const PAUSE_MS = 250;

export function bytesOnDisk(cache: ModelCache, file: RemoteFile): number {
  if (existsSync(join(cache.blobs, file.blob))) return file.size;
  return statSync(partialPath(cache, file), { throwIfNoEntry: false })?.size ?? 0;
}

/** Downloads one file into `blobs/`, resuming an earlier try. It gets its name only once it is whole and checked. */
export async function fetchBlob(cache: ModelCache, file: RemoteFile, transfer: Transfer): Promise<void> {
  const path = join(cache.blobs, file.blob);
  const release = await acquire(cache, file, transfer);
  try {
    for (let tries = 1; !existsSync(path); tries++) {
      try {
        await append(partialPath(cache, file), file, transfer);
        await verify(partialPath(cache, file), file);
        rename(partialPath(cache, file), path);
      } catch (error) {
        if (!(error instanceof Interruption) || tries === TRIES) throw error;
        await sleep(PAUSE_MS * tries, undefined, { signal: transfer.signal });
      }
    }
    transfer.report(file.size);
  } finally {
    await release();
  }
}

/** Not Python's name for it, since the two cannot see each other's locks. */
function partialPath(cache: ModelCache, file: RemoteFile): string {
  return join(cache.blobs, `${file.blob}.coli.incomplete`);
}

/** Waits for any other process that is downloading this file, and shows its progress meanwhile. */
async function acquire(cache: ModelCache, file: RemoteFile, transfer: Transfer): Promise<() => Promise<void>> {
  for (;;) {
    // A lock lapses when the machine sleeps. That is no reason to crash: the checksum decides.
    let lapsed = false;
    try {
      const onCompromised = (): void => {
        lapsed = true;
      };
      const release = await lock(join(cache.locks, `${file.blob}.coli`), { realpath: false, onCompromised });
      return async () => (lapsed ? undefined : release());
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ELOCKED") throw error;
    }
    transfer.report(bytesOnDisk(cache, file));
    await sleep(PAUSE_MS, undefined, { signal: transfer.signal });
  }
}

async function append(partial: string, file: RemoteFile, transfer: Transfer): Promise<void> {
  const handle = await open(partial, "a");
  try {
    let size = (await handle.stat()).size;
    for await (const chunk of size < file.size ? transfer.read(size) : []) {
      await handle.appendFile(chunk);
      size += chunk.length;
      // A server that ignores the range starts again from the first byte.
      if (size > file.size) break;
      transfer.report(size);
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
}

async function verify(partial: string, file: RemoteFile): Promise<void> {
  if (statSync(partial).size === file.size && (!file.sha256 || (await sha256Of(partial)) === file.sha256)) return;
  rmSync(partial);
  throw new Interruption(`${file.name} arrived with the wrong size or checksum. Try again, or check HF_ENDPOINT.`);
}

async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: 1 << 20 })) hash.update(chunk);
  return hash.digest("hex");
}
