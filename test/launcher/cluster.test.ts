// Without MPI: a stand-in for mpirun describes machines that don't exist, and starts nothing.
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname, totalmem } from "node:os";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { probeHosts, rankCount } from "../../launcher/cluster/hosts.ts";
import { checkedRanks, findCluster, rankFlags, withCluster, withRanks } from "../../launcher/cluster/launch.ts";
import { mpirunWords, underMpirun } from "../../launcher/cluster/mpirun.ts";
import { Obituary } from "../../launcher/cluster/obituary.ts";
import { placeLayer } from "../../launcher/cluster/placement.ts";
import { clusterTime, type SharedLayer } from "../../launcher/cluster/token-time.ts";
import { EngineProcess } from "../../launcher/engine/process.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { tokenTime } from "../../launcher/streaming/token-time.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { archiveHost } from "../../release/archive-host.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
let model: Checkpoint;
beforeAll(async () => {
  model = await makeModel(scratch, casesOf(host.oracles, "olmoe")[0] as string);
});
afterEach(() => vi.unstubAllEnvs());

function file(name: string, text: string): string {
  writeFileSync(join(scratch, name), text, { mode: 0o755 });
  return join(scratch, name);
}

it("counts the distinct hosts of either dialect's hostfile", () => {
  const hosts = file("hosts", "# ours\r\na slots=4\r\n  b:2 # second\n\nb:1\na\n::1\n");
  expect([rankCount(undefined, hosts), rankCount(7, hosts), rankCount(undefined, undefined)]).toEqual([3, 7, 1]);
  expect(() => rankCount(2, file("empty", "# none\n"))).toThrow("names no host");
  expect(() => rankCount(2, scratch)).toThrow("is not a small text file");
});

describe.skipIf(process.platform === "win32")("through a stand-in for mpirun", () => {
  const OPEN_MPI = "mpirun (Open MPI) 4.1.4";
  const machine = (name: string, free = 4e8, cores = 8) => ({ host: name, free, total: 16e9, cores });
  function standIn(version: string, machines: readonly object[]): () => string {
    const fields = machines.flatMap((row, at) => Object.entries(row).map(([key, value]) => `${key}.${at}=${value}`));
    const answer = `echo "$@" > "$0.words"; echo RANKS count=${machines.length} ${fields.join(" ")}`;
    file("stand-in", `#!/bin/sh\nif [ "$1" = --version ]; then echo '${version}'; else ${answer}; fi\n`);
    vi.stubEnv("PATH", `${scratch}:${process.env.PATH}`);
    vi.stubEnv("COLI_MPIRUN", "stand-in --mine");
    return () => readFileSync(join(scratch, "stand-in.words"), "utf8").trim();
  }

  it.for([
    [OPEN_MPI, "--hostfile HOSTS --map-by node:OVERSUBSCRIBE --bind-to none -x COLI_ISA"],
    ["HYDRA build details: Version: 4.0.2", "-f HOSTS -ppn 1 -bind-to none"],
  ] as const)("speaks the dialect of %s", async ([version, flags]) => {
    const words = standIn(version, [machine(hostname()), machine("far")]);
    const hostfile = file("two", "near\nfar\n");
    vi.stubEnv("COLI_ISA", "portable");
    vi.stubEnv("COLI_RUNNER", "nice -n 5");
    await findCluster("engine", 2, { hostfile });
    expect(words().replace(/\/bin\/sh .* coli /, "")).toBe(
      `--mine -n 2 ${flags.replace("HOSTS", hostfile)} nice -n 5 engine ranks --rank-timeout 60`,
    );
  });

  it("plans each rank for its own machine, which neighbours divide", async () => {
    standIn(OPEN_MPI, [machine(hostname()), machine("far", 2e9, 3), machine(hostname())]);
    const shares = async (settings: object) =>
      (await findCluster("engine", 3, settings)).ranks.map(({ budget_bytes, threads }) => [
        budget_bytes / 1e9,
        threads,
      ]);
    expect(await shares({})).toEqual([
      [0.176, 4],
      [1.76, 3],
      [0.176, 4],
    ]);
    expect(await shares({ ram: 5, threads: 2 })).toEqual([
      [5, 2],
      [5, 2],
      [5, 2],
    ]);
    expect(await shares({ ram: 5, rankRam: 1 })).toEqual([
      [5, 4],
      [1, 3],
      [1, 4],
    ]);
  });

  it("believes no more of this machine than the launcher may take", async () => {
    standIn(OPEN_MPI, [machine(hostname(), 1e15), machine("far", 1e15)]);
    const [near, far] = (await findCluster("engine", 2, {})).ranks;
    expect([near?.free_bytes <= totalmem(), far?.free_bytes]).toEqual([true, 1e15]);
  });

  it("gives each rank its cap and threads, and names one that has too little memory", async () => {
    const flags = async (free: number, given = {}) => {
      standIn(OPEN_MPI, [machine(hostname()), machine("far", free, 3)]);
      const settings = withRanks(given, await findCluster("engine", 2, given));
      return rankFlags(model, planModel(model, settings, false), settings).join(" ");
    };
    expect(await flags(8e9, { cap: 2, rankTimeout: 5 })).toBe(
      "--rank-cap 2 --rank-threads 8 --rank-cap 2 --rank-threads 3 --rank-timeout 5",
    );
    await expect(flags(1e6)).rejects.toThrow(/^Rank 1 on far needs .* Pass --rank-ram/);
  });

  it.for([
    [OPEN_MPI, ["far", "near"], /Rank 0 would run on far/],
    [OPEN_MPI, ["near"], /was to start 2 ranks, but the engine found 1/],
    ["Another 1.0", [], /neither Open MPI's nor MPICH's/],
  ] as const)("refuses %s with ranks on %j", async ([version, names, message]) => {
    standIn(
      version,
      names.map((name) => machine(name)),
    );
    await expect(findCluster("engine", 2, {})).rejects.toThrow(message);
  });

  it("takes rank 0's input round Hydra, and leaves no file", async () => {
    const hydra = file("hydra", '#!/bin/sh\nshift 6; PMI_RANK=0 exec "$@"\n');
    const temporary = mkdtempSync(join(scratch, "tmp-"));
    vi.stubEnv("TMPDIR", temporary);
    const words = mpirunWords({ command: [hydra], dialect: "hydra", name: "" }, 2, undefined);
    const counter = new EngineProcess("wc", ["-c"], underMpirun(words));
    counter.send("", new Uint8Array(1e6));
    counter.endInput();
    expect((await counter.expect()).fields.at(-1)).toBe("1000002");
    await counter.close();
    await vi.waitFor(() => expect(readdirSync(temporary)).toEqual([]), 60_000);
  });

  it("gives up on an mpirun that never answers", async () => {
    await expect(probeHosts("engine", [file("mute", "#!/bin/sh\nexec sleep 600\n")], 2, 0.05)).rejects.toThrow(
      "have not answered within 0.05 s",
    );
  });

  it("says how to get an mpirun", async () => {
    vi.stubEnv("COLI_MPIRUN", join("none", "mpirun"));
    await expect(findCluster("engine", 2, {})).rejects.toThrow(/could not be run.*openmpi-bin/);
  });
});

it("an archive says how to get a build with MPI, and needs none for one rank", async () => {
  file("manifest.json", '{"version": "1.0.0", "target": "linux-x64"}');
  const archive = archiveHost(scratch, families);
  await expect(withCluster(archive, model, { ranks: 2 })).rejects.toThrow(/without MPI.*coli build --mpi/);
  expect(await withCluster(archive, model, { ranks: 1 })).toEqual({ ranks: 1 });
});

it("refuses ranks with a GPU", () => {
  expect(() => checkedRanks(model, { ranks: 2, backend: "vulkan" })).toThrow("refused with --backend vulkan");
});

describe("mpirun's report", () => {
  function hear(messages: readonly string[], code = 1) {
    const passed: string[] = [];
    const obituary = new Obituary((line) => passed.push(line));
    const rule = "-".repeat(74);
    for (const line of ["ours", ...messages.flatMap((text) => [rule, ...text.split("\n"), rule])]) obituary.read(line);
    return { cause: obituary.cause(code, null), passed };
  }

  it.for([
    [
      "noticed that process rank 12 with PID 0 on\nnode far exited on signal 9",
      "rank 12 on far, which was ended by SIGKILL",
    ],
    ["  Process name: [[13022,1],2]\n  Exit code:    3", "rank 2, which exited with 3"],
    ["due to process rank 1 with PID 7 on\nnode far exiting improperly.", "rank 1 on far, which left too early"],
  ] as const)("names the rank in %j", ([message, cause]) => {
    expect(hear(["Primary job  terminated normally", message])).toEqual({
      cause: expect.stringContaining(`lost ${cause}`),
      passed: ["ours"],
    });
  });

  it("yields to the engine's own, where the rank that exits only reports another", () => {
    const lost = "RANK_LOST Rank 0 on near has not answered for 3 s.\n  Process name: [[1,1],2]\n  Exit code: 1";
    expect(hear([lost]).cause).toBe("lost rank 0 on near, which has not answered for 3 s");
  });

  it("is passed on where it names none", () => {
    expect(hear(["no route"])).toEqual({
      cause: expect.stringContaining("mpirun exited with 1"),
      passed: ["ours", "no route"],
    });
    expect(hear([], 0).cause).toBeUndefined();
  });
});

describe("the prediction", () => {
  const sizes = (...args: Parameters<typeof placeLayer>) => placeLayer(...args).map(({ usage }) => usage.length);

  it("fills every rank's slots before any expert streams, and evens out heat", () => {
    expect(sizes(12, [2, 20, 20])).toEqual([2, 5, 5]);
    expect(sizes(12, [1, 2, 3])).toEqual([3, 4, 5]);
    expect(sizes(4, [4, 4], [0, 90, 0, 0])).toEqual([1, 3]);
  });

  const RATES = { memory: 50e9, disk: 2e9 };
  const layer = (ranks: number, hitRate = 1): SharedLayer => ({
    ...{ denseBytes: 1e6, active: 2, hitRate, expertBytes: 1e7, storedBytes: 1e7, experts: 8, width: 1000 },
    ranks: Array(ranks).fill({ experts: 8 / ranks, cached: 0, heat: 1 / ranks, hitRate }),
  });
  const time = (ranks: number, hitRate: number, link = { bytes_per_s: Infinity, latency_s: 0 }) =>
    clusterTime(1e6, [layer(ranks, hitRate)], "none", RATES, link);
  const alone = (active: number) =>
    tokenTime({ otherBytes: 1e6, layers: [{ ...layer(1, 0), active }] }, "none", RATES.memory, RATES.disk).token_s;

  it("is one machine's with one rank, and waits for the busier of two", () => {
    expect(time(1, 0).token_s / alone(2)).toBeCloseTo(1, 9);
    // Of the 28 pairs of 8 experts, 16 are split between the ranks, and 6 stay on rank 0.
    expect(time(2, 0).token_s / ((16 * alone(1) + 12 * alone(2)) / 28)).toBeCloseTo(1, 2);
    // Three standard errors of 20,000 draws.
    expect(Math.abs(time(2, 0).round_trips_per_token - 22 / 28)).toBeLessThan(0.009);
  });

  it("pays the latency twice for a round trip, and the bandwidth for every byte", () => {
    const slow = time(2, 1, { bytes_per_s: 1e4, latency_s: 1 });
    expect(slow.link_s).toBeCloseTo(2 * slow.round_trips_per_token + slow.bytes_per_token / 1e4, 3);
  });
});

describe.concurrent("the commands", () => {
  const plan = (...flags: unknown[]) => coli(["plan", "--model", model.folder, "--memory-rate", 50, ...flags]);

  it("plan gives every expert to one rank, and is slower on a worse link", async () => {
    const flags = ["--ranks", 3, "--cap", 1, "--disk-rate", 2, "--json"];
    const [near, far] = await Promise.all([json(plan(...flags)), json(plan(...flags, "--link-us", 5000))]);
    const ranks: { experts: number; cache_bytes: number; disk_bytes: number }[] = near.cluster.ranks;
    expect(ranks.reduce((sum, { experts }) => sum + experts, 0)).toBe(near.experts);
    expect(ranks.reduce((sum, rank) => sum + rank.cache_bytes + rank.disk_bytes, 0)).toBe(near.expert_bytes);
    expect(far.cluster.link_s / far.cluster.round_trips_per_token).toBeCloseTo(0.01, 3);
    expect(far.speed.decode_tps).toBeLessThan(near.speed.decode_tps);
  });

  it("plan says which ranks don't fit", async () => {
    const { stdout } = await plan("--ranks", 2, "--rank-ram", 0.001);
    expect(stdout).toMatch(/not predicted\n.*It does not fit. Each rank but the first needs/s);
  });

  it("refuse what would do nothing", async () => {
    expect(await refusal(plan(), 2)).toContain("--memory-rate describes a cluster");
    expect(await refusal(coli(["cluster"]), 2)).toContain("2 ranks or more");
    expect(await refusal(coli(["cluster", "--ranks", 2, "--ctx", 8]), 2)).toContain("--ctx is about a model");
  });

  it("point from Colibrì's cluster to the hostfile", async () => {
    const worker = ["cluster", "worker", "--model", "m", "--port", 9100, "--advertise-host", "localhost"];
    expect(await refusal(coli(worker))).toMatch(/no worker to start.*--hostfile/);
    expect(await refusal(plan("--cluster-workers", "localhost:9100"))).toContain("--hostfile");
  });
});
