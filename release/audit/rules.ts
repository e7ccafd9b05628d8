// What a binary may ask of each platform.
import type { Platform } from "../../launcher/family-table.ts";
import { GLIBC_FLOOR, MACOS_FLOOR, TARGETS, type Target } from "../../workspace/targets.ts";
import type { Binary, Format } from "./binary.ts";

interface Allowed {
  readonly format: Format;
  readonly loader?: string;
  /** A star stands for a word. */
  readonly libraries: readonly string[];
}

const LINUX_LOADERS = { x86_64: "/lib64/ld-linux-x86-64.so.2", aarch64: "/lib/ld-linux-aarch64.so.1" };

export function allowedOn({ system, processor }: Target): Allowed {
  if (system === "Windows") return { format: "PE32+", libraries: ["kernel32.dll", "api-ms-win-crt-*.dll"] };
  if (system === "Darwin") {
    return { format: "Mach-O 64", loader: "/usr/lib/dyld", libraries: ["/usr/lib/libSystem.B.dylib"] };
  }
  const loader = LINUX_LOADERS[processor];
  // The loader is a library too: it holds the stack guard and the lookup of thread-local variables.
  const libraries = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"];
  return { format: "ELF64", loader, libraries: [...libraries, loader.slice(loader.lastIndexOf("/") + 1)] };
}

function isNamed(library: string, pattern: string): boolean {
  return new RegExp(`^${pattern.replaceAll(".", "\\.").replace("*", "[a-z0-9-]+")}$`).test(library);
}

/** Part by part, so that 2.9 is older than 2.17, and 11 is 11.0. */
function compareVersions(a: string, b: string): number {
  const [left = [], right = []] = [a, b].map((version) => version.split(".").map(Number));
  for (let part = 0; part < Math.max(left.length, right.length); part++) {
    const difference = (left[part] ?? 0) - (right[part] ?? 0);
    if (difference !== 0) return difference;
  }
  return 0;
}

const glibcRelease = (version: string): string | undefined => /^GLIBC_(\d+(?:\.\d+)*)$/.exec(version)?.[1];

export function newestGlibc({ symbolVersions = [] }: Binary): string | undefined {
  return symbolVersions
    .flatMap((version) => glibcRelease(version) ?? [])
    .sort(compareVersions)
    .at(-1);
}

export function* linkProblems(binary: Binary, target: Platform): Generator<string> {
  const { processor } = TARGETS[target];
  const { loader, libraries } = allowedOn(TARGETS[target]);
  if (binary.architecture !== processor) yield `is built for ${binary.architecture}; ${target} needs ${processor}`;
  if (!binary.executable) yield "is a library or an object file; an engine must be an executable";
  else if (binary.loader !== loader) {
    yield `has ${binary.loader === undefined ? "no loader" : `the loader ${binary.loader}`}; ${target} needs ${loader}`;
  }
  for (const library of new Set(binary.libraries)) {
    if (libraries.some((pattern) => isNamed(library, pattern))) continue;
    yield `links ${library}; ${target} allows only ${libraries.join(", ")}`;
  }
  for (const path of binary.searchPaths) yield `has the library search path (rpath) "${path}"; none is allowed`;
}

export function* floorProblems(binary: Binary, target: Platform, portable: boolean): Generator<string> {
  const glibc = newestGlibc(binary);
  if (portable && glibc && compareVersions(glibc, GLIBC_FLOOR) > 0) {
    yield `needs glibc ${glibc}; the newest allowed is ${GLIBC_FLOOR}`;
  }
  for (const version of new Set(binary.symbolVersions)) {
    if (!version.startsWith("GLIBC_") || glibcRelease(version)) continue;
    // GLIBC_ABI_* asks for a feature of a recent loader, so it is a floor by another name.
    if (!portable && version.startsWith("GLIBC_ABI_")) continue;
    yield `needs the symbol version ${version}; only glibc's numbered versions up to ${GLIBC_FLOOR} are allowed`;
  }
  if (TARGETS[target].system !== "Darwin") return;
  if (binary.minimumMacos === undefined) yield `names no minimum macOS; it must name ${MACOS_FLOOR} or older`;
  else if (portable && compareVersions(binary.minimumMacos, MACOS_FLOOR) > 0) {
    yield `needs macOS ${binary.minimumMacos}; the newest allowed is ${MACOS_FLOOR}`;
  }
}
