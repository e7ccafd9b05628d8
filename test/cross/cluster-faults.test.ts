// Ranks that differ are refused, and one that fails or dies is named. Nothing hangs, and nothing is left running.
import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { version } from "../../package.json";
import { copyOf, WEIGHTS, withConfig, withTensors } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, host, isasOf, makeModel, randomIds, submitFrame } from "../support/engines.ts";
import { greeted, mpiEngine, procFile, type RankFlags, rankPids, serveRanks, startRanks } from "../support/ranks.ts";

const scratch = scratchFolder();
const modelOf = (name: string, options = {}) => makeModel(scratch, join(host.oracles, name), options);
const model = await modelOf("olmoe/plain", { set: ["max_position_embeddings=1000000"] });
const prompt = randomIds(model, 20);
const HOST = hostname().split(".")[0];

async function refusal(ranks: RankFlags[], of = model, command = "serve"): Promise<string> {
  const engine = await startRanks(of, command, ranks);
  const failure = await engine.expect().catch(({ message }) => message);
  expect(failure, "ranks that are accepted would never end").toBeTypeOf("string");
  expect(await engine.ended).toBe("exited with 1");
  return failure;
}

function withOneBitChanged(name: RegExp): string {
  return withTensors(model.folder, (tensors) => {
    const { data } = tensors.findLast((tensor) => name.test(tensor.name));
    data[data.length - 2] ^= 1;
    return tensors;
  });
}

async function ofAnotherVersion(): Promise<string> {
  const executable = join(scratch, "other-version");
  const bytes = readFileSync(await mpiEngine(model.family), "latin1");
  writeFileSync(executable, bytes.replaceAll(`\0${version}\0`, `\0${version.replace(/^./, "7")}\0`), {
    encoding: "latin1",
    mode: 0o755,
  });
  return executable;
}

test.for<[string, () => Promise<RankFlags> | RankFlags, RegExp]>([
  ["one bit of an expert", () => ({ model: withOneBitChanged(/experts/) }), /has a different model/],
  ["one bit of a dense matrix", () => ({ model: withOneBitChanged(/o_proj/) }), /has a different model/],
  ["its config", () => ({ model: withConfig(model.folder, { rope_theta: 99 }) }), /has a different model/],
  ["having no model", () => ({ model: join(scratch, "absent") }), /absent\/config\.json/],
  ["its precision", () => ({ quant: "int8" }), /differs from rank 0 in --quant/],
  ["its activations", () => ({ exact: true }), /differs from rank 0 in --exact/],
  ["its version", async () => ({ executable: await ofAnotherVersion() }), /runs version 7.* but rank 0 runs version/],
  [
    "its family",
    async () => ({ executable: await mpiEngine((await modelOf("qwen3-moe/plain")).family) }),
    /the engine of qwen3-moe, but rank 0 that of olmoe/,
  ],
])("refuses a rank that differs in %s", async ([, flags, cause]) => {
  const message = await refusal([{}, {}, await flags()]);
  expect(message).toMatch(new RegExp(`^Rank 2 on ${HOST}`));
  expect(message).toMatch(cause);
});

test("refuses a rank with another instruction set", async ({ skip }) => {
  skip((await isasOf(model.family)).length === 1);
  expect(await refusal([{}, { isa: "portable" }])).toMatch(/^Rank 1 .* computes with portable.*COLI_ISA/);
});

test("refuses what ranks can't do", async () => {
  expect(await refusal([{}, {}], await modelOf("llama/plain"))).toMatch(/^Ranks share a model's experts/);
  expect(await refusal([{ backend: "vulkan" }, {}])).toMatch(/^Ranks compute on the CPU only/);
  expect(await refusal([{ "rank-cap": 1 }, {}])).toMatch(/^--rank-cap is given for 1 ranks, but there are 2/);
});

test("gives up on a rank that never starts", async () => {
  const executable = join(scratch, "stuck");
  writeFileSync(executable, "#!/bin/sh\nexec sleep 600\n", { mode: 0o755 });
  const starts = ["serve", "ranks"].map((command) => refusal([{ "rank-timeout": 1 }, { executable }], model, command));
  for (const failure of await Promise.all(starts)) expect(failure).toMatch(/exited with 1/);
});

test("a rank whose drive fails is named, and serves again once it is mended", async () => {
  const path = join(copyOf(model.folder), WEIGHTS);
  const bytes = readFileSync(path);
  const expected = await answer(model, {}, prompt);
  await serveRanks(model, [{ cap: 1 }, { model: join(path, ".."), cap: 1 }, { cap: 1 }], async (served) => {
    truncateSync(path, 100);
    expect(await served.ask(submitFrame(prompt))).toMatch(new RegExp(`^ERROR t Rank 1 on ${HOST}.*${WEIGHTS}`));
    writeFileSync(path, bytes);
    expect(await served.answer(prompt)).toEqual(expected);
  });
});

const isRunning = (pid: number) => /\nState:\t[^Z]/.test(procFile(pid, "status"));
const allGone = (pids: number[]) => vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), { timeout: 60_000 });

async function duringATurn(flags: RankFlags, env = {}) {
  const own = { ...flags, ctx: 500_000 };
  const served = await greeted(await startRanks(model, "serve", [own, own, own], env));
  served.engine.send(submitFrame(prompt, { maxTokens: 400_000 }));
  await served.until(/^DATA /);
  return { served, pids: rankPids(served.engine) };
}

// Over TCP, Open MPI may hold rank 0 in a call until the job has been killed. Then only mpirun names the dead rank,
// which cluster-commands.test.ts covers.
test.for([
  ["SIGKILL", 1, /has died/, "vader"],
  ["SIGTERM", 2, /was ended by SIGTERM/, "vader"],
  ["SIGSTOP", 2, /has not answered for 2 s/, "tcp"],
] as const)("%s to rank %i ends the turn with its name", async ([signal, rank, cause, transport]) => {
  const { served, pids } = await duringATurn({ "rank-timeout": 2 }, { OMPI_MCA_btl: `self,${transport}` });
  process.kill(pids[rank], signal);
  await served.until(/^(RANK_LOST|DONE|ERROR) /);
  expect(served.last.fields.join(" ")).toMatch(new RegExp(`^RANK_LOST Rank ${rank} on ${HOST}`));
  expect(served.last.fields.join(" ")).toMatch(cause);
  expect(await served.engine.ended).toMatch(/^exited with/);
  await allGone(pids);
});

test.for(["SIGKILL", "SIGSTOP"] as const)("the others end when rank 0 gets %s", async (signal) => {
  const { served, pids } = await duringATurn({ "rank-timeout": 2 });
  process.kill(pids[0], signal);
  await expect(served.until(/^DONE /)).rejects.toThrow(/exited with/);
  await allGone(pids);
});

test("no rank outlives mpirun", async () => {
  const { served, pids } = await duringATurn({});
  process.kill(Number(served.engine.pid), "SIGKILL");
  await allGone(pids);
});

test("ranks that are idle, or all suspended, for longer than the timeout go on", async () => {
  const flags = { "rank-timeout": 2 };
  await serveRanks(model, [flags, flags], async (served) => {
    const pids = rankPids(served.engine);
    const ticks = () => procFile(pids[1], "stat").split(") ")[1].split(" ").slice(11, 13).map(Number);
    const [user, system] = ticks();
    await sleep(2500);
    // Of the 250 that a spinning core would be charged.
    expect(ticks()[0] + ticks()[1] - user - system).toBeLessThan(40);
    for (const pid of pids) process.kill(pid, "SIGSTOP");
    await sleep(2500);
    for (const pid of pids) process.kill(pid, "SIGCONT");
    expect(await served.answer(prompt)).toEqual(await answer(model, {}, prompt));
  });
});
