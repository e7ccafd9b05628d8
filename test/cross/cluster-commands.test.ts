// The commands on a cluster, through the real mpirun, with every rank on this machine.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startTimeOf } from "../../launcher/processes.ts";
import { chat, start } from "../support/chat.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { bareModel, chatModel, startGateway } from "../support/gateway.ts";
import { MPI_ENVIRONMENT } from "../support/mpi.ts";

const scratch = scratchFolder();
const env = { ...MPI_ENVIRONMENT, XDG_STATE_HOME: join(scratch, "state") };
const model = await chatModel(scratch, "olmoe", [
  "max_position_embeddings=65536",
  "num_experts=32",
  "num_experts_per_tok=4",
]);
const PATIENTLY = { timeout: 60_000, interval: 50 };

function run(flags: unknown[], more = {}) {
  const prompt = ["--ids", "1,2,3,4,5", "--ignore-eos", "--json"];
  return json(coli(["run", "--model", model, ...prompt, ...flags], { env: { ...env, ...more } }));
}

function descendantsOf(pid: number): number[] {
  const children = readdirSync("/proc").filter((name) => {
    try {
      return new RegExp(`^PPid:\\s+${pid}$`, "m").test(readFileSync(`/proc/${name}/status`, "utf8"));
    } catch {
      return false;
    }
  });
  return children.flatMap((child) => [Number(child), ...descendantsOf(Number(child))]);
}

function processOfRank(launcher: number, rank: number): number {
  const isIt = (pid: number) => readFileSync(`/proc/${pid}/environ`, "utf8").includes(`OMPI_COMM_WORLD_RANK=${rank}\0`);
  const pid = descendantsOf(launcher).find(isIt);
  if (!pid) throw new Error(`There is no rank ${rank}.`);
  return pid;
}

/** Answers a wait for the end of all that the launcher has started so far. */
function watchOver(launcher: number): () => Promise<void> {
  const pids = descendantsOf(launcher);
  expect(pids.length).toBeGreaterThanOrEqual(3);
  const started = new Map(pids.map((pid) => [pid, startTimeOf(pid)]));
  const left = () => pids.filter((pid) => started.get(pid) && startTimeOf(pid) === started.get(pid));
  onTestFinished(() => {
    for (const pid of left()) process.kill(pid, "SIGKILL");
  });
  return () => vi.waitFor(() => expect(left()).toEqual([]), PATIENTLY);
}

test("run gives one machine's tokens, with the traffic and the memory that plan predicts", async () => {
  const hostfile = join(scratch, "hosts");
  writeFileSync(hostfile, "localhost slots=1\n");
  const [spread, sampled] = [
    ["--ranks", 3, "--cap", 4, "--pilot", "off"],
    ["--max-tokens", 300, "--temp", 5, "--seed", 1],
  ];
  const { ids, stats } = await run([...spread, "--hostfile", hostfile, ...sampled]);
  expect(ids).toEqual((await run(sampled)).ids);
  const { cluster } = await json(
    coli(["plan", "--model", model, ...spread, "--memory-rate", 1, "--disk-rate", 1, "--json"]),
  );
  const { cluster_bytes, cluster_round_trips, forwards } = stats.phases.decode;
  // A random router has favourites, which a plan without a history doesn't know.
  expect(Math.abs(cluster_bytes / forwards / cluster.bytes_per_token - 1)).toBeLessThan(0.1);
  expect(Math.abs(cluster_round_trips / forwards / cluster.round_trips_per_token - 1)).toBeLessThan(0.05);
  expect(stats.ranks).toHaveLength(3);
  for (const [rank, { peak_rss_bytes, expert_misses }] of stats.ranks.entries()) {
    expect(expert_misses).toBeGreaterThan(0);
    expect(peak_rss_bytes).toBeLessThan(cluster.ranks[rank].ram_bytes);
  }
});

test("cluster shows the engine's placement by the history, which is the planner's", async () => {
  const history = { COLI_USAGE: join(scratch, "usage") };
  await run(["--max-tokens", 20], history);
  const flags = ["--model", model, "--ranks", 3, "--cap", 5, "--json"];
  const { ranks } = await json(coli(["cluster", ...flags], { env: { ...env, ...history } }));
  const { cluster } = await json(coli(["plan", ...flags, "--memory-rate", 1, "--disk-rate", 1], { env: history }));
  expect(cluster.history).toBe(history.COLI_USAGE);
  expect(ranks).toMatchObject(
    cluster.ranks.map(({ experts, cap, cache_bytes, heat }) => ({
      experts,
      cap,
      cache_bytes,
      heat: expect.closeTo(heat, 3),
    })),
  );
});

test("a dense model is refused before anything starts", async () => {
  const dense = ["run", "--model", await bareModel(scratch, "llama"), "--ids", 1, "--ranks", 2];
  expect(await refusal(coli(dense, { env }))).toMatch(/--ranks is refused.*no experts/);
});

test("chat answers as one machine does", async () => {
  const talk = (flags: unknown[]) =>
    chat("one\ntwo\n", ["--model", model, "--max-tokens", 8, "--temp", 0, ...flags], env);
  const [spread, alone] = [await talk(["--ranks", 2]), await talk([])];
  expect(spread.status, spread.stderr).toBe(0);
  expect(spread.stdout).toBe(alone.stdout);
  expect(spread.stdout.trim()).not.toBe("");
});

test("a server fails a request with the name of a rank that dies or freezes, recovers, and stops whole", async () => {
  const gateway = await startGateway(model, ["--ranks", 3, "--ctx", 60000, "--rank-timeout", 3], { env });
  onTestFinished(() => void gateway.stop());
  const complete = (more: object) =>
    gateway.post("/v1/completions", { prompt: "a", ignore_eos: true, temperature: 0, ...more });
  const brief = async () => {
    const response = await complete({ max_tokens: 6 });
    expect(response.status).toBe(200);
    return (await response.json()).choices[0].text;
  };
  const text = await brief();
  for (const [rank, signal] of [
    [2, "SIGKILL"],
    [0, "SIGKILL"],
    [1, "SIGSTOP"],
    [0, "SIGSTOP"],
  ] as const) {
    const gone = watchOver(gateway.pid);
    const response = await complete({ max_tokens: 59000, stream: true });
    process.kill(processOfRank(gateway.pid, rank), signal);
    expect((await response.text()).slice(-600)).toMatch(new RegExp(`"error".*rank ${rank} on `, "i"));
    await gone();
    expect(await vi.waitFor(brief, PATIENTLY)).toBe(text);
  }
  const gone = watchOver(gateway.pid);
  const { processes } = await json(coli(["stop", "--json"], { env }));
  expect(processes.map(({ result }) => result)).toEqual(["stopped", "stopped"]);
  await gone();
}, 180_000);

test.for(["SIGINT", "SIGKILL"] as const)("no rank outlives a run that gets %s", async (signal) => {
  const flags = [
    "--ids",
    1,
    "--ranks",
    2,
    "--ctx",
    60000,
    "--max-tokens",
    59000,
    "--ignore-eos",
    "--rank-timeout",
    600,
  ];
  const { child, until } = start(process.execPath, ["bin/coli.js", "run", "--model", model, ...flags], env);
  await until(/,/);
  const gone = watchOver(child.pid as number);
  // With a rank frozen and so long a timeout, the job can't end by itself.
  process.kill(processOfRank(child.pid as number, 1), "SIGSTOP");
  child.kill(signal);
  await gone();
});
