// What only a fresh process shows: the time to its first token, and its peak memory.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { z } from "zod";
import { engineFlags } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import type { Model } from "./models.ts";
import { withPeer } from "./peer/process.ts";
import type { LoadRequest } from "./peer/protocol.ts";
import { randomTokens, seededBytes } from "./random.ts";
import type { Outcome, Sample } from "./results.ts";
import type { ProcessScenario } from "./scenarios.ts";
import type { Build, Setup } from "./setup.ts";
import { runForJson } from "./subprocess.ts";
import { fasterSetting, takeTurn } from "./turns.ts";
import { WORKLOAD } from "./workload.ts";

const SHORT_PROMPT_TOKENS = 16;

/** On Linux a process's peak memory starts at its parent's size, so a bare Node stands between this one and coli. */
export const RELAY =
  'process.exitCode = child_process.spawnSync(process.execPath, process.argv.slice(1), { stdio: "inherit" }).status ?? 1';

const reply = z.object({ stats: z.object({ threads: z.int().positive(), peak_rss_bytes: z.number().positive() }) });

function runArguments({ launcher }: Build, model: Model, prompt: number, tokens: number, threads?: number): string[] {
  const { folder, sizes } = model.checkpoint;
  const ids = randomTokens(seededBytes(WORKLOAD.seed), prompt, sizes.vocabulary).join(",");
  const flags = { model: folder, quant: model.quant, ctx: WORKLOAD.context, threads, ids, "max-tokens": tokens };
  return [launcher, "run", ...engineFlags(flags), "--ignore-eos", "--usage", "off"];
}

function statsOf(args: string[]): z.infer<typeof reply>["stats"] {
  return runForJson("coli run", ["-e", RELAY, ...args, "--json"], reply).stats;
}

function peerRequest({ gguf, checkpoint }: Model, threads: number, mmap: boolean): LoadRequest {
  return { model: gguf, vocabulary: checkpoint.sizes.vocabulary, threads, context: WORKLOAD.context, depth: 0, mmap };
}

function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

async function secondsToOutput(args: string[]): Promise<number> {
  const started = performance.now();
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  let seconds: number | undefined;
  child.stdout.on("data", () => {
    seconds ??= secondsSince(started);
  });
  const [status] = await once(child, "close");
  if (status !== 0 || seconds === undefined) throw new Refusal("coli run gave no token; see its messages above.");
  return seconds;
}

export async function measureStart(setup: Setup, { target }: ProcessScenario, model: Model): Promise<Outcome> {
  // An untimed run builds the engine, and tells how many threads it takes.
  const { threads } = statsOf(runArguments(setup.local, model, SHORT_PROMPT_TOKENS, 1, setup.threads));
  for (const file of [join(model.checkpoint.folder, "model.safetensors"), model.gguf]) {
    await finished(createReadStream(file, { highWaterMark: 4 << 20 }).resume()); // into the page cache
  }
  const ours = (build: Build) => () => secondsToOutput(runArguments(build, model, SHORT_PROMPT_TOKENS, 1, threads));
  const peer = (mmap: boolean): Promise<number> => {
    const started = performance.now();
    return withPeer(setup.peerScript, peerRequest(model, threads, mmap), async (call) => {
      await call("prefill", true, SHORT_PROMPT_TOKENS);
      return secondsSince(started);
    });
  };
  const mmap = await fasterSetting(async (on) => 1 / (await peer(on)));
  const players = {
    ours: ours(setup.local),
    peer: () => peer(mmap),
    ...(setup.archive && { archive: ours(setup.archive) }),
  } as Record<"ours" | "peer", () => Promise<number>>;
  const samples: Sample[] = [];
  while (samples.length < setup.rounds) samples.push(await takeTurn(players, samples.length, (play) => play()));
  const note =
    `from starting Node, on both sides, to the token after a prompt of ${SHORT_PROMPT_TOKENS}, with the model in the ` +
    `page cache; turns: ${samples.length}; llama.cpp's mmap ${mmap ? "on" : "off"}.`;
  return { threads, measurements: [{ measure: "start", target, samples }], notes: [note] };
}

/** It doesn't vary, so each engine runs once. */
export async function measureMemory(setup: Setup, { target }: ProcessScenario, model: Model): Promise<Outcome> {
  const { promptTokens, decodeTokens, context } = WORKLOAD;
  const run = (build: Build) => statsOf(runArguments(build, model, promptTokens, decodeTokens, setup.threads));
  const { threads, peak_rss_bytes: ours } = run(setup.local);
  const archive = setup.archive && run(setup.archive).peak_rss_bytes;
  const peer = await withPeer(setup.peerScript, peerRequest(model, threads, false), async (call) => {
    await call("prefill", true, promptTokens);
    await call("decode", true, decodeTokens);
    return call("peakBytes");
  });
  const note =
    `resident, Node included on both sides, over ${promptTokens} + ${decodeTokens} tokens in a context of ${context}; ` +
    "llama.cpp at its smallest, with flash attention and without mmap.";
  return { threads, measurements: [{ measure: "memory", target, samples: [{ ours, peer, archive }] }], notes: [note] };
}
