import { constants, existsSync, fstatSync, fsyncSync, ftruncateSync, rmSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, Refusal } from "../errors.ts";
import { makeFolder, rename } from "../files.ts";
import { formatBytes, Progress } from "../progress.ts";
import { PIECE_BYTES, readRange, withFile } from "./compare.ts";
import { freeBytes, type MirrorPlan, type PlannedShard, partialPath, sizeOf } from "./plan.ts";
import { Receipt, versionOf } from "./receipt.ts";

/** What an earlier run left is compared, not trusted: the power may have failed, or the source changed. */
function complete(partial: number, source: number, bytes: number, progress: Progress): void {
  const [fresh, earlier] = [Buffer.allocUnsafe(PIECE_BYTES), Buffer.allocUnsafe(PIECE_BYTES)];
  const left = fstatSync(partial).size;
  for (let offset = 0; offset < bytes; offset += PIECE_BYTES) {
    const piece = readRange(source, fresh, offset);
    const isThere = offset < left && piece.equals(readRange(partial, earlier, offset));
    for (let done = 0; !isThere && done < piece.length; )
      done += writeSync(partial, piece, done, piece.length - done, offset + done);
    progress.advance(piece.length);
  }
  ftruncateSync(partial, bytes);
  fsyncSync(partial);
}

function copyShard(mirror: string, shard: PlannedShard, reserve: number, progress: Progress): void {
  const [partial, copy, version] = [partialPath(mirror, shard), join(mirror, shard.name), versionOf(shard.path)];
  if (shard.bytes - sizeOf(partial) > freeBytes(mirror) - reserve)
    throw new Refusal(`it would leave less than the reserve of ${formatBytes(reserve)}`);
  makeFolder(dirname(copy));
  withFile(shard.path, "r", (source) =>
    withFile(partial, constants.O_RDWR | constants.O_CREAT, (file) => complete(file, source, shard.bytes, progress)),
  );
  if (versionOf(shard.path) !== version || sizeOf(shard.path) !== shard.bytes)
    throw new Refusal("it changed meanwhile");
  rename(partial, copy);
}

/** A shard has its name only once it is whole, so the mirror may be in use, and a kill loses nothing. */
export function stageMirror({ mirror, shards, copy_bytes, reserve_bytes }: MirrorPlan): void {
  const receipt = new Receipt(mirror);
  for (const shard of shards) {
    if (shard.action !== "copy") rmSync(partialPath(mirror, shard), { force: true });
    if (shard.action === "keep" && !receipt.vouchesFor(shard)) receipt.add(shard, receipt.owns(shard));
    if (!existsSync(join(mirror, shard.name))) receipt.remove(shard);
  }
  const wanted = shards.filter(({ action }) => action === "copy");
  if (wanted.length === 0) return;
  const progress = new Progress(`Copying to ${mirror}`, copy_bytes, 0);
  for (const shard of wanted) {
    try {
      copyShard(mirror, shard, reserve_bytes, progress);
      receipt.add(shard, true);
    } catch (error) {
      progress.finish();
      throw new Refusal(
        `Cannot copy ${shard.path} to ${mirror} (${messageOf(error)}). What is copied stays, and the same command resumes.`,
      );
    }
  }
  progress.finish();
}
