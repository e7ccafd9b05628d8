// Node 20 reads only the limit of the process's own group, and counts that group's page cache as taken.
import { readFileSync } from "node:fs";
import { posix } from "node:path";

interface Version {
  /** Its line in /proc/self/cgroup, with our group's path. */
  readonly membership: RegExp;
  /** The end of its line in /proc/self/mountinfo. */
  readonly mount: RegExp;
  readonly limits: readonly string[];
  readonly usage: string;
  /** Fields of memory.stat: pages that the kernel gives up on demand. */
  readonly cache: readonly string[];
}

const VERSIONS: readonly Version[] = [
  {
    membership: /^\d+:(?:[^:\n]*,)?memory(?:,[^:\n]*)?:(.*)$/m,
    mount: / - cgroup .*\bmemory\b/,
    limits: ["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    cache: ["total_active_file", "total_inactive_file"],
  },
  {
    membership: /^0::(.*)$/m,
    mount: / - cgroup2 /,
    limits: ["memory.max", "memory.high"],
    usage: "memory.current",
    cache: ["active_file", "inactive_file"],
  },
];

function read(...path: string[]): string {
  try {
    return readFileSync(posix.join(...path), "utf8");
  } catch {
    return ""; // a group has the files only of the controllers that are on
  }
}

function roomIn(folder: string, { limits, usage, cache }: Version): number {
  const stat = read(folder, "memory.stat");
  const field = (name: string): string => new RegExp(`^${name} (\\d+)`, "m").exec(stat)?.[1] ?? "";
  // Version 1 also tells the lowest limit above, where a container can't see the group that has it.
  const texts = [...limits.map((name) => read(folder, name)), field("hierarchical_memory_limit")];
  const limit = Math.min(...texts.filter((text) => /^\d/.test(text)).map(Number));
  const taken = cache.reduce((bytes, name) => bytes - Number(field(name)), Number(read(folder, usage)));
  return Math.max(0, limit - Math.max(0, taken));
}

/** Our group's folder and those of its visible ancestors. A mount may show a subtree only. */
function groupFolders(root: string, { membership, mount }: Version): string[] {
  const group = membership.exec(read(root, "proc/self/cgroup"))?.[1];
  if (group === undefined) return [];
  const mounts = read(root, "proc/self/mountinfo").split("\n");
  return mounts
    .filter((line) => mount.test(line))
    .flatMap((line) => {
      const [, , , shown = "", point = ""] = line
        .split(" ")
        .map((field) => field.replace(/\\([0-7]{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8))));
      const steps = posix.relative(shown, group).split("/").filter(Boolean);
      if (steps[0] === "..") return [];
      return Array.from({ length: steps.length + 1 }, (_, depth) => posix.join(root, point, ...steps.slice(0, depth)));
    });
}

/** The least that any control group of this process has left. Infinity without a limit. */
export function roomInCgroups(root = "/"): number {
  return Math.min(...VERSIONS.flatMap((version) => groupFolders(root, version).map((each) => roomIn(each, version))));
}
