import { join } from "node:path";
import { buildSync } from "esbuild";
import { runForJson } from "../subprocess.ts";
import { type PeerRequest, type PeerRound, peerRound } from "./protocol.ts";

/** Bundles the child beside the peer's `node_modules`, as an ES module because the peer cannot be `require`d. */
export function bundleChild(packageRoot: string, peerFolder: string): string {
  const outfile = join(peerFolder, "child.mjs");
  const entryPoints = [join(packageRoot, "bench/peer/child.ts")];
  buildSync({ entryPoints, outfile, bundle: true, platform: "node", format: "esm" });
  return outfile;
}

export function measurePeer(child: string, request: PeerRequest): PeerRound {
  return runForJson("llama.cpp", [child, JSON.stringify(request)], peerRound);
}
