import { existsSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../errors.ts";
import type { Shard } from "../model/shards.ts";
import { Progress } from "../progress.ts";
import { difference } from "./compare.ts";
import { sizeOf } from "./plan.ts";
import { Receipt } from "./receipt.ts";

export interface VerifiedShard {
  readonly name: string;
  /** absent: the mirror is partial. missing: it was staged, and is gone. */
  readonly status: "same" | "different" | "absent" | "missing";
  readonly problem?: string;
}

function verifyShard(shard: Shard, mirror: string, receipt: Receipt, progress: Progress): VerifiedShard {
  const { name, path } = shard;
  const copy = join(mirror, name);
  if (!existsSync(copy))
    return receipt.lists(shard)
      ? { name, status: "missing", problem: "was staged, but is gone" }
      : { name, status: "absent" };
  try {
    const problem = difference(path, copy, "whole", (bytes) => progress.advance(bytes));
    return problem ? { name, status: "different", problem } : { name, status: "same" };
  } catch (error) {
    return { name, status: "different", problem: `cannot be compared (${messageOf(error)})` };
  }
}

/** Compares every byte of each shard that the mirror has. */
export function verifyMirror(shards: readonly Shard[], mirror: string): VerifiedShard[] {
  const receipt = new Receipt(mirror);
  const bytes = shards.reduce((sum, { name }) => sum + sizeOf(join(mirror, name)), 0);
  const progress = new Progress(`Verifying ${mirror}`, bytes, 0);
  const verified = shards.map((shard) => verifyShard(shard, mirror, receipt, progress));
  progress.finish();
  return verified;
}
