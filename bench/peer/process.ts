import { type ForkOptions, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { Refusal } from "../../launcher/errors.ts";
import type { Contender } from "../turns.ts";
import type { Answer, LoadRequest, PeerBuild, PeerCalls } from "./protocol.ts";

export type Peer = <Name extends keyof PeerCalls>(
  name: Name,
  ...args: Parameters<PeerCalls[Name]>
) => Promise<Awaited<ReturnType<PeerCalls[Name]>>>;

/** Bundles the child beside the peer's `node_modules`, as an ES module because the peer cannot be `require`d. */
export function bundleChild(packageRoot: string, peerFolder: string): string {
  const outfile = join(peerFolder, "child.mjs");
  const entryPoints = [join(packageRoot, "bench/peer/child.ts")];
  buildSync({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" });
  return outfile;
}

/** Keeps llama.cpp loaded for the time of `use`. */
export async function withPeer<Result>(
  script: string,
  request: LoadRequest,
  use: (peer: Peer) => Promise<Result>,
  options: ForkOptions = {},
): Promise<Result> {
  // Our stdout is for the report.
  const child = fork(script, { ...options, stdio: ["ignore", process.stderr, "inherit", "ipc"] });
  const ended = once(child, "exit").then(([status, signal]): Answer => {
    const hint = signal === "SIGKILL" ? "If memory ran out, lower --layers." : "See its messages above.";
    return { error: `It ended with ${signal ?? `status ${status}`}. ${hint}` };
  });
  const peer: Peer = async (name, ...args) => {
    child.send({ name, args }, () => {}); // `ended` has the cause of a failure
    const answer = await Promise.race([once(child, "message").then(([message]): Answer => message), ended]);
    if ("error" in answer) throw new Refusal(`llama.cpp: ${answer.error}`);
    return answer.value as never;
  };
  try {
    await peer("load", request);
    return await use(peer);
  } finally {
    child.kill();
    await ended;
  }
}

export function peerContender(peer: Peer, flash: boolean): Contender {
  return {
    rewind: (depth) => peer("rewind", flash, depth),
    prefill: (tokens) => peer("prefill", flash, tokens),
    decode: (tokens) => peer("decode", flash, tokens),
  };
}

/** A peer on other kernels than were meant would make the ratios meaningless. */
export function requireEqualKernels(ourIsa: string, build: PeerBuild, wantedLibrary?: string): void {
  if (wantedLibrary && build.library !== wantedLibrary) {
    throw new Refusal(`llama.cpp loaded ${build.library} instead of ${wantedLibrary}. Leave this scenario out.`);
  }
  if (/avx-?512/i.test(ourIsa) && !build.features.includes("AVX512_VNNI")) {
    const features = build.features.join(" ");
    throw new Refusal(`coli runs ${ourIsa} but llama.cpp has no AVX512_VNNI (${features}). Set COLI_ISA to match it.`);
  }
}
