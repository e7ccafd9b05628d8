// Decode against llama.cpp on mmap, with as little memory.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { withPeer } from "../peer/process.ts";
import type { Outcome } from "../results.ts";
import type { Setup } from "../setup.ts";
import { run } from "../subprocess.ts";
import { takeTurn } from "../turns.ts";
import { withBallast } from "./ballast.ts";
import type { Check } from "./checks.ts";
import { CONTEXT, coldRun, evict, type Streamed } from "./cold-run.ts";
import { describeBudget } from "./disk-bound.ts";

const TOKENS = 16;

/** The path is relative, since LD_PRELOAD can't hold one with a space. */
function withoutRepacking({ packageRoot, peerScript }: Setup): { cwd: string; env: NodeJS.ProcessEnv } {
  const [cwd, library] = [dirname(peerScript), "./no-repack.so"];
  const source = join(packageRoot, "bench/peer/no-repack.c");
  run("The C compiler", process.env.CC || "cc", ["-shared", "-fPIC", source, "-o", library, "-ldl"], { cwd });
  return { cwd, env: { ...process.env, LD_PRELOAD: library } };
}

/** `leftBytes` is all that the machine has left for either engine. */
export async function measureMmap(setup: Setup, model: Streamed, gguf: string, leftBytes: number): Promise<Outcome> {
  const { threads } = coldRun(model, 1, 1, 1);
  const options = withoutRepacking(setup);
  const { vocabulary } = model.checkpoint.sizes;
  const request = { model: gguf, vocabulary, threads, context: CONTEXT, depth: 0, mmap: true };
  const samples: Check["samples"] = [];
  const players = {
    value: async () => coldRun(model, 1, TOKENS, samples.length + 1).decode_tps,
    against: () => {
      evict(gguf);
      return withPeer(
        setup.peerScript,
        request,
        async (peer) => {
          if ((await peer("build")).repacked_bytes > 0)
            throw new Refusal("llama.cpp repacked its weights, so they aren't on mmap. Leave this scenario out.");
          return peer("decode", true, TOKENS);
        },
        options,
      );
    },
  };
  log("  Filling the rest of the memory");
  await withBallast(leftBytes, async (refill) => {
    log("  Timing decode");
    const play = (player: () => Promise<number>): Promise<number> => refill().then(player);
    while (samples.length < setup.rounds) samples.push(await takeTurn(players, samples.length, play));
  });
  const notes = [
    describeBudget(model),
    `decode of ${TOKENS} tokens in fresh processes, while a ballast holds all memory but ` +
      `${(leftBytes / 1e9).toFixed(2)} GB; turns: ${samples.length}; llama.cpp without repacking.`,
  ];
  if (/^SwapTotal:\s+[1-9]/m.test(readFileSync("/proc/meminfo", "utf8")))
    notes.push("this machine has swap, so the ballast may have given way to llama.cpp's page cache.");
  return { threads, measurements: [], checks: [{ measure: "mmap", samples }], notes };
}
