import { mkdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../errors.ts";
import { formatBytes, Progress } from "../progress.ts";
import { TOKENIZER_FORMS } from "../text/tokenizer-forms.ts";
import { bytesOnDisk, fetchBlob } from "./blob.ts";
import type { ModelCache } from "./cache.ts";
import { type RemoteFile, Repository } from "./repository.ts";
import { CONFIG, companionFiles, INDEX, type Need, settingsFiles, weightFiles } from "./selection.ts";

const PARALLEL_FILES = 4;
const MAKE_ROOM = "Free some space, or set HF_HOME to a folder on a larger drive.";

/** Brings what `need` asks for from the newest commit into the cache, and returns the snapshot's folder. */
export async function downloadModel(id: string, need: Need, companions: string[], cache: ModelCache): Promise<string> {
  const repository = new Repository(id);
  const { commit, files } = await repository.latest(companions);
  const names = files.map(({ name }) => name);
  const noWeights = `${id} has no safetensors weights, the only kind that coli reads. Choose a repository that has them.`;

  async function bring(label: string, wanted: string[]): Promise<void> {
    const absent = wanted.find((name) => !names.includes(name));
    if (absent)
      throw new Refusal(`${id} has no ${absent} at its top level. Choose a repository with a whole checkpoint.`);
    const missing = [...new Set(wanted)]
      .filter((name) => !cache.has(commit, name))
      .flatMap((name) => files.filter((file) => file.name === name));
    await fetchBlobs(label, repository, commit, missing, cache);
    for (const [at, { name, blob }] of missing.entries()) {
      const shared = missing.slice(at + 1).some((later) => later.blob === blob);
      cache.link(commit, name, blob, shared);
    }
  }

  async function bringCompanions(): Promise<void> {
    for (const companion of companions) {
      const wanted = companionFiles(names, companion);
      if (wanted.length > 0) await bring(`${id} (${companion})`, wanted);
      else cache.markAbsent(commit, [companion]);
    }
  }

  try {
    if (need === "config") {
      await bring(`${id} (${CONFIG})`, [CONFIG]);
      await bringCompanions();
    } else {
      if (!names.some((name) => name.endsWith(".safetensors"))) throw new Refusal(noWeights);
      // The weights come last, so a snapshot that has them has everything.
      await bring(`${id} (settings)`, [CONFIG, ...settingsFiles(names)]);
      const weights = weightFiles(names, join(cache.snapshot(commit), INDEX));
      if (weights.length === 0) throw new Refusal(noWeights);
      await bringCompanions();
      await bring(id, weights);
      cache.markAbsent(
        commit,
        [...TOKENIZER_FORMS.flat(), INDEX].filter((name) => !names.includes(name)),
      );
    }
    cache.setMainCommit(commit);
  } catch (error) {
    throw explained(error, cache);
  }
  return cache.snapshot(commit);
}

async function fetchBlobs(
  label: string,
  repository: Repository,
  commit: string,
  files: RemoteFile[],
  cache: ModelCache,
): Promise<void> {
  if (files.length === 0) return;
  for (const folder of [cache.blobs, cache.locks]) mkdirSync(folder, { recursive: true });
  const queue = files.map((file) => ({ file, bytes: bytesOnDisk(cache, file) }));
  const total = queue.reduce((sum, { file }) => sum + file.size, 0);
  const resumed = queue.reduce((sum, { bytes }) => sum + bytes, 0);
  checkRoom(label, total - resumed, cache);

  const progress = new Progress(`Downloading ${label}`, total, resumed);
  const stop = new AbortController();
  const { signal } = stop;
  async function work(): Promise<void> {
    for (let job = queue.shift(); job && !signal.aborted; job = queue.shift()) {
      const { file } = job;
      let counted = job.bytes;
      const report = (bytes: number): void => {
        progress.advance(bytes - counted);
        counted = bytes;
      };
      await fetchBlob(cache, file, { read: (offset) => repository.read(commit, file, offset, signal), report, signal });
    }
  }
  // The first failure stops the others, and all have let go of their files before it is thrown.
  await Promise.all(Array.from({ length: PARALLEL_FILES }, () => work().catch((error: unknown) => stop.abort(error))));
  progress.finish();
  signal.throwIfAborted();
}

function checkRoom(label: string, bytes: number, cache: ModelCache): void {
  const { bavail, bsize, blocks } = statfsSync(cache.blobs);
  // Some network drives report no size at all.
  if (blocks === 0 || bytes <= bavail * bsize) return;
  throw new Refusal(
    `${label} needs ${formatBytes(bytes)} more, but the disk of ${cache.folder} has ` +
      `${formatBytes(bavail * bsize)} free. ${MAKE_ROOM}`,
  );
}

function explained(error: unknown, cache: ModelCache): unknown {
  const { code, syscall, message } = error as NodeJS.ErrnoException;
  if (!syscall) return error;
  if (code === "ENOSPC" || code === "EDQUOT") return new Refusal(`The disk of ${cache.folder} is full. ${MAKE_ROOM}`);
  return new Refusal(`Cannot write to ${cache.folder} (${message}). Set HF_HOME to a folder that you can write to.`);
}
