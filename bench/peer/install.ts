import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../launcher/errors.ts";
import { log } from "../../launcher/output.ts";
import { run } from "../subprocess.ts";

export const PEER = { name: "node-llama-cpp", version: "3.22.3" } as const;

/** Apple silicon is missing because its only prebuilt package is a Metal build. */
const CPU_PACKAGES: Record<string, string> = {
  "linux-x64": "linux-x64",
  "linux-arm64": "linux-arm64",
  "darwin-x64": "mac-x64",
  "win32-x64": "win-x64",
  "win32-arm64": "win-arm64",
};

export function peerDependencies(platform: string): Record<string, string> {
  const binaries = CPU_PACKAGES[platform];
  if (binaries === undefined) {
    throw new Refusal(`${PEER.name} has no CPU-only build for ${platform}. \`coli bench\` measures our engine alone.`);
  }
  return { [PEER.name]: PEER.version, [`@${PEER.name}/${binaries}`]: PEER.version };
}

/** Where the installed peer has its addon and libraries. */
export function binariesFolder(peerFolder: string): string {
  const binaries = CPU_PACKAGES[`${process.platform}-${process.arch}`] as string;
  return join(peerFolder, "node_modules", `@${PEER.name}`, binaries, "bins", binaries);
}

/** Returns the folder that holds the peer's `node_modules`, and installs them unless the scratch folder has them. */
export function ensurePeer(scratch: string): string {
  const platform = `${process.platform}-${process.arch}`;
  const dependencies = peerDependencies(platform);
  const folder = join(scratch, `${PEER.name}-${PEER.version}-${platform}`);
  if (existsSync(folder)) return folder;
  log(`Installing ${PEER.name} ${PEER.version} into ${folder}`);
  const partial = `${folder}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(partial);
  writeFileSync(join(partial, "package.json"), JSON.stringify({ private: true, dependencies }));
  // The optional packages are the GPU builds, and the install script may start a source build.
  const args = ["install", "--prefix=.", "--omit=optional", "--ignore-scripts", "--no-audit", "--no-fund"];
  // On Windows npm is a batch file. The log level overrides that of `npm run --silent`, which would hide errors.
  run("npm install", "npm", [...args, "--loglevel=error"], { cwd: partial, shell: process.platform === "win32" });
  renameSync(partial, folder);
  return folder;
}
