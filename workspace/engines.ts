// Where a workspace's engines are, and whether they were built from the sources that are there now.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { digest, filesUnder } from "../codegen/tree.ts";
import { executableName, hostPlatform } from "../launcher/families.ts";
import type { Platform } from "../launcher/family-table.ts";
import { version } from "../package.json";
import { homeOf, isProject, KERNELS, packageOf } from "./overlay.ts";

export interface Engine {
  readonly id: string;
  readonly binary: string;
  readonly mpi?: true;
}

/** The family's Node-API module, which is built and stamped as an engine is. */
export function addonOf({ id, binary }: Engine): Engine {
  return { id, binary: `${binary}.node` };
}

export function isAddon({ binary }: Engine): boolean {
  return binary.endsWith(".node");
}

/** The engine's twin for clusters: the same objects, linked with MPI. */
export function mpiOf({ id, binary }: Engine): Engine {
  return { id, binary: `${binary}-mpi`, mpi: true };
}

/** `address` is AddressSanitizer with UndefinedBehaviorSanitizer. */
export const SANITIZERS = ["address", "thread"] as const;
export type Sanitizer = (typeof SANITIZERS)[number];

/** One way of building the engines. Each has its own folder. */
export interface Flavour {
  readonly sanitize?: Sanitizer | undefined;
  /** Built with zig for this platform, rather than by the local compiler for this machine. */
  readonly target?: Platform | undefined;
}

export function buildFolder(root: string, { sanitize, target }: Flavour): string {
  const local = sanitize ? { address: "sanitize", thread: "sanitize-thread" }[sanitize] : "host";
  return join(root, "build", target ?? local);
}

export function enginePath(root: string, flavour: Flavour, { binary }: Engine): string {
  return join(buildFolder(root, flavour), "engines", executableName(binary, flavour.target ?? hostPlatform()));
}

export function stampPath(root: string, flavour: Flavour, { binary }: Engine): string {
  return join(buildFolder(root, flavour), "stamps", binary);
}

function contentsOf(root: string, paths: readonly string[]): string[] {
  return paths.flatMap((path) => [path, readFileSync(join(root, path), "latin1")]);
}

/** Of the package's sources that every engine is built from. */
export function coreStamp(root: string): string {
  const base = packageOf(root);
  const paths = [
    "generated/native/coli_backends.h",
    "generated/native/coli_limits.h",
    "generated/native/coli_settings.h",
    ...filesUnder(base, "generated/native/toolchains"),
    ...filesUnder(base, "native"),
  ];
  return digest([version, ...contentsOf(base, paths)].join("\0"));
}

export function sourceStamp(root: string, { id }: Engine): string {
  const home = homeOf(root, id);
  const paths = [...filesUnder(home, `generated/native/${id}`), ...(isProject(home) ? filesUnder(home, KERNELS) : [])];
  return digest([coreStamp(root), ...contentsOf(home, paths)].join("\0"));
}

export function isCurrent(root: string, flavour: Flavour, engine: Engine): boolean {
  const stamp = stampPath(root, flavour, engine);
  return (
    existsSync(enginePath(root, flavour, engine)) &&
    existsSync(stamp) &&
    readFileSync(stamp, "utf8") === sourceStamp(root, engine)
  );
}
