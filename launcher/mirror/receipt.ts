// What `stage` put in a mirror. It tells our files from the user's, and lets `verify` notice one that is gone.
import { statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { readText, writeAtomically } from "../files.ts";
import type { Shard } from "../model/shards.ts";

const ENTRIES = z.record(z.string(), z.object({ source: z.string(), versions: z.string(), copied: z.boolean() }));

export class Receipt {
  private readonly path: string;
  private readonly entries: Map<string, z.output<typeof ENTRIES>[string]>;

  /** Without a readable receipt, every file counts as the user's, and is compared. */
  constructor(private readonly mirror: string) {
    this.path = join(mirror, ".coli_mirror.json");
    try {
      this.entries = new Map(Object.entries(ENTRIES.parse(JSON.parse(readText(this.path)))));
    } catch {
      this.entries = new Map();
    }
  }

  lists({ name }: Shard): boolean {
    return this.entries.has(name);
  }

  /** We copied it there, from this very source. */
  owns({ name, path }: Shard): boolean {
    const entry = this.entries.get(name);
    return entry?.copied === true && entry.source === path;
  }

  /** Neither file has been written to since they were known to be the same. */
  vouchesFor(shard: Shard): boolean {
    const entry = this.entries.get(shard.name);
    return entry?.source === shard.path && entry.versions === this.versions(shard);
  }

  add(shard: Shard, copied: boolean): void {
    this.entries.set(shard.name, { source: shard.path, versions: this.versions(shard), copied });
    this.save();
  }

  remove({ name }: Shard): void {
    if (this.entries.delete(name)) this.save();
  }

  private versions({ name, path }: Shard): string {
    return [path, join(this.mirror, name)].map(versionOf).join(" ");
  }

  private save(): void {
    writeAtomically(this.path, `${JSON.stringify(Object.fromEntries(this.entries), null, 2)}\n`);
  }
}

export function versionOf(path: string): string {
  const { size, mtimeNs } = statSync(path, { bigint: true });
  return `${size}@${mtimeNs}`;
}
