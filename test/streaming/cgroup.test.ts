import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { roomInCgroups } from "../../launcher/cgroup.ts";
import { scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();

function roomWith(files: Record<string, string | number>) {
  const root = mkdtempSync(join(scratch, "root-"));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${text}\n`);
  }
  return roomInCgroups(root);
}

const V2 = {
  "proc/self/cgroup": "0::/outer/inner",
  "proc/self/mountinfo": "30 20 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw",
  "my groups/outer/inner/memory.max": "max",
  "my groups/outer/inner/memory.current": 100,
};

test("without a limit, or without control groups, there is room for anything", () => {
  expect([roomWith(V2), roomWith({})]).toEqual([Infinity, Infinity]);
});

test("version 2: an ancestor's limit counts, less what all its members hold besides page cache", () => {
  const outer = {
    ...V2,
    "my groups/outer/memory.max": 1000,
    "my groups/outer/memory.current": 900,
    "my groups/outer/memory.stat": "anon 500\nfile 400\nshmem 100\ninactive_file 200\nactive_file 100",
  };
  expect(roomWith(outer)).toBe(400);
  expect(roomWith({ ...outer, "my groups/outer/inner/memory.high": 350 })).toBe(250);
  expect(roomWith({ ...outer, "my groups/outer/memory.high": 300 })).toBe(0);
});

test("version 1: a container sees its group as the root, and a hidden ancestor's limit in memory.stat", () => {
  const container = {
    "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/abc/job\n0::/",
    "proc/self/mountinfo": "40 36 0:36 /docker/abc /groups ro - cgroup cgroup rw,memory",
    "groups/memory.limit_in_bytes": "9223372036854771712",
    "groups/memory.usage_in_bytes": 700,
    "groups/memory.stat": "inactive_file 1\nhierarchical_memory_limit 2000\ntotal_inactive_file 200",
    "groups/job/memory.soft_limit_in_bytes": 10,
    "groups/job/memory.usage_in_bytes": 50,
  };
  expect(roomWith(container)).toBe(1500);
  expect(roomWith({ ...container, "groups/job/memory.limit_in_bytes": 300 })).toBe(250);
});
