// Threads and memory placement on machines that we don't have.
import { existsSync, mkdtempSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { coli, execute, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { put } from "../support/workspace.ts";

const scratch = scratchFolder();
const program = join(scratch, "machine");
const CPUS = "sys/devices/system/cpu";

function eachCpu(name: string, values: readonly unknown[]): Record<string, unknown> {
  const files = values.map((value, cpu) => [`${CPUS}/cpu${cpu}/${name}`, value]);
  return { [`${CPUS}/online`]: `0-${values.length - 1}`, ...Object.fromEntries(files) };
}

const smt = eachCpu("topology/thread_siblings_list", ["0-1", "0-1", "2-3", "2-3", 4, 5, 6, 7]);
const intel = (cpus: string) => ({ ...smt, "sys/devices/cpu_core/cpus": cpus });
const arm = (...capacities: number[]) => eachCpu("cpu_capacity", capacities);
const quota = { "proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/cpu.max": "250000 100000" };

describe.runIf(process.platform === "linux")("a made-up machine", () => {
  beforeAll(async () => {
    const flags = ["-D_GNU_SOURCE", "-Inative", "-Igenerated/native", "-o", program];
    const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, "test/engine/machine.c"]);
    expect(status, stderr).toBe(0);
  });

  it.for([
    ["no /sys", {}, "7", 3],
    ["SMT siblings", smt, "ff", 6],
    ["Intel's performance cores", intel("0-3"), "ff", 2],
    ["a list with gaps", intel("0-1,4,6-7"), "ff", 4],
    ["an affinity for both kinds", intel("0-3"), "f1", 1],
    ["an affinity for efficiency cores alone", intel("0-3"), "70", 3],
    ["big and little cores", arm(397, 397, 405, 405, 1024, 1024), "3f", 2],
    ["three kinds", arm(160, 160, 160, 160, 498, 498, 1024, 1024), "ff", 4],
    ["three kinds, less the little ones", arm(160, 160, 160, 160, 498, 498, 1024, 1024), "f0", 4],
    ["two kinds of big core", arm(718, 718, 1024, 1024), "f", 4],
    ["equal cores", arm(1024, 1024, 1024), "7", 3],
    ["an ancestor's quota", { ...smt, ...quota }, "ff", 3],
    ["a quota above the performance cores", { ...intel("0-3"), ...quota }, "ff", 2],
  ] as const)("counts cores with %s", async ([, files, allowed, cores]) => {
    const root = mkdtempSync(join(scratch, "root-"));
    for (const [path, value] of Object.entries(files)) put(root, path, `${value}\n`);
    expect(await execute(program, ["cores", allowed], { root })).toMatchObject({ status: 0, stdout: `${cores}` });
  });

  const { EPERM, ENOSYS } = constants.errno;
  it.for([
    ["d", 0, 0, /^mode=3 nodes=d$/],
    ["4", 0, 0, /^this process has only one NUMA node$/],
    ["3", EPERM, 0, /not permitted/],
    ["3", 0, EPERM, /not permitted/],
    ["3", ENOSYS, 0, /no NUMA support/],
  ] as const)("interleaves over the nodes %s, with errno %i and %i", async ([nodes, get, set, outcome]) => {
    expect((await execute(program, ["numa", nodes, get, set])).stdout).toMatch(outcome);
  });
});

it("COLI_NUMA=1 changes no token, and says so where it has no effect", async () => {
  const { folder } = await makeModel(scratch, join(host.oracles, "olmoe/plain"));
  const run = (COLI_NUMA: string) =>
    coli(["run", "--model", folder, "--ids", "1,2", "--max-tokens", 3], { env: { COLI_NUMA } });
  const [off, on] = await Promise.all([run("0"), run("1")]);
  expect(on).toMatchObject({ status: 0, stdout: off.stdout });
  expect(off.stderr).not.toContain("NUMA");
  if (!existsSync("/sys/devices/system/node/node1"))
    expect(on.stderr).toMatch(/^--numa \(COLI_NUMA\) has no effect: .+\.\r?$/m);
});
