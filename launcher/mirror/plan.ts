// Chooses the shards that take the most reads off the model's drive for their size.
import { existsSync, lstatSync, realpathSync, statfsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, sep } from "node:path";
import { Refusal } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Shard } from "../model/shards.ts";
import { isFolder } from "../streaming/drives.ts";
import type { Usage } from "../streaming/usage-file.ts";
import { difference } from "./compare.ts";
import { Receipt } from "./receipt.ts";

export interface PlannedShard extends Shard {
  readonly bytes: number;
  /** Of all the routed experts' weights that were used. */
  readonly share: number;
  /** keep: it is there. conflict: another file, which `stage` didn't write, has its name. */
  readonly action: "keep" | "copy" | "skip" | "conflict";
}

/** As `coli mirror plan --json` prints it. */
export interface MirrorPlan {
  readonly model: string;
  readonly mirror: string;
  readonly budget_bytes: number | null;
  readonly reserve_bytes: number;
  readonly free_bytes: number;
  readonly copy_bytes: number;
  /** Of the shards kept and copied. */
  readonly mirror_bytes: number;
  readonly share: number;
  /** The most wanted first. */
  readonly shards: readonly PlannedShard[];
}

export interface Room {
  /** For the mirror's shards, those already there included. */
  readonly budget: number | undefined;
  /** Stays free on its drive. */
  readonly reserve: number;
}

/** The engine skips names that start with a dot. */
export function partialPath(mirror: string, { name }: Shard): string {
  return join(mirror, dirname(name), `.${basename(name)}.coli-partial`);
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

export function freeBytes(path: string): number {
  const { bavail, bsize } = statfsSync(nearestExisting(path));
  return bavail * bsize;
}

export function checkMirrorFolder({ folder, drives }: Checkpoint, mirror: string): void {
  const existing = nearestExisting(mirror);
  if (!isFolder(existing)) throw new Refusal(`${existing} is not a folder. Choose another --mirror.`);
  for (const source of [folder, ...drives.dirs]) {
    const way = relative(realpathSync(source), realpathSync(existing));
    if (way.split(sep)[0] !== ".." && !isAbsolute(way))
      throw new Refusal(`The mirror ${mirror} is within the model's folder ${source}. Choose one on another drive.`);
  }
}

/** By shard name. Without a history, every expert counts once. */
function heatOf({ withHead, shardOf }: Checkpoint, usage: Usage | undefined): Map<string | undefined, number> {
  const heat = new Map<string | undefined, number>();
  for (const { layer, count, expert } of withHead().expertLayers) {
    for (let index = 0; index < count; index++) {
      const uses = usage ? (usage.get(layer)?.[index] ?? 0) : 1;
      for (const weight of uses > 0 ? expert(index) : []) {
        const shard = shardOf(weight)?.name;
        heat.set(shard, (heat.get(shard) ?? 0) + uses * weight.rows * weight.columns);
      }
    }
  }
  return heat;
}

function ranked(checkpoint: Checkpoint, usage: Usage | undefined): Omit<PlannedShard, "action">[] {
  const [heat, held] = [heatOf(checkpoint, usage), heatOf(checkpoint, undefined)];
  const total = [...heat.values()].reduce((a, b) => a + b, 0) || 1;
  const shards = checkpoint.shards().map((shard) => ({ shard, bytes: sizeOf(shard.path) }));
  const density = (of: typeof heat, { shard, bytes }: (typeof shards)[number]): number =>
    (of.get(shard.name) ?? 0) / (bytes || 1);
  // Experts that were never used still come before dense weights, which are read once.
  shards.sort(
    (a, b) =>
      density(heat, b) - density(heat, a) ||
      density(held, b) - density(held, a) ||
      (a.shard.name < b.shard.name ? -1 : 1),
  );
  return shards.map(({ shard, bytes }) => ({ ...shard, bytes, share: (heat.get(shard.name) ?? 0) / total }));
}

/** `extent` is how closely it compares the files that are there and that the receipt doesn't vouch for. */
export function planMirror(
  checkpoint: Checkpoint,
  mirror: string,
  usage: Usage | undefined,
  { budget, reserve }: Room,
  extent: "whole" | "sampled",
  onCompare: (shard: Shard) => void = () => {},
): MirrorPlan {
  const receipt = new Receipt(mirror);
  const stateOf = (shard: Shard): "absent" | "same" | "stale" | "foreign" => {
    const copy = join(mirror, shard.name);
    if (!existsSync(copy)) return lstatSync(copy, { throwIfNoEntry: false }) ? "foreign" : "absent";
    if (receipt.vouchesFor(shard)) return "same";
    onCompare(shard);
    return !difference(shard.path, copy, extent) ? "same" : receipt.owns(shard) ? "stale" : "foreign";
  };
  const found = ranked(checkpoint, usage).map((shard) => ({ shard, state: stateOf(shard) }));
  const free = freeBytes(mirror);
  // Nothing is deleted to make way, so what is there counts against the budget first.
  const taken = ({ shard, state }: (typeof found)[number]): number =>
    state === "same" || state === "stale" ? sizeOf(join(mirror, shard.name)) : 0;
  let budgetLeft = (budget ?? Infinity) - found.reduce((sum, each) => sum + taken(each), 0);
  let spaceLeft = free - reserve;
  const shards = found.map(({ shard, state }): PlannedShard => {
    if (state === "same") return { ...shard, action: "keep" };
    if (state === "foreign") return { ...shard, action: "conflict" };
    const [replaced, rest] = [taken({ shard, state }), shard.bytes - sizeOf(partialPath(mirror, shard))];
    if (shard.bytes - replaced > budgetLeft || rest > spaceLeft) return { ...shard, action: "skip" };
    budgetLeft -= shard.bytes - replaced;
    spaceLeft -= rest - replaced;
    return { ...shard, action: "copy" };
  });
  const sum = (key: "bytes" | "share", ...actions: PlannedShard["action"][]): number =>
    shards.reduce((total, shard) => total + (actions.includes(shard.action) ? shard[key] : 0), 0);
  return {
    model: checkpoint.folder,
    mirror,
    budget_bytes: budget ?? null,
    reserve_bytes: reserve,
    free_bytes: free,
    copy_bytes: sum("bytes", "copy"),
    mirror_bytes: sum("bytes", "keep", "copy"),
    share: sum("share", "keep", "copy"),
    shards,
  };
}
