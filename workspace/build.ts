import { cpSync, existsSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import type { ProcessOutput } from "zx";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";
import { log } from "../launcher/output.ts";
import { version as packageVersion } from "../package.json";
import {
  buildFolder,
  coreStamp,
  type Engine,
  enginePath,
  type Flavour,
  isAddon,
  sourceStamp,
  stampPath,
} from "./engines.ts";
import { makeIgnoredFolder } from "./ignored-folder.ts";
import { isProject, layersWith, packageDigest, packageOf } from "./overlay.ts";
import { capture } from "./shell.ts";
import { cxxCompilerFor, findBuildTool, findCMake, findCompiler, hasMpi, requireMpi } from "./tools.ts";
import { requireZig } from "./zig.ts";

/** A build has stretches on one core, while CMake configures and zig prepares a C library; a second one fills them. */
export const TARGETS_AT_ONCE = 2;
const ENGINE_LIST = "generated/native/engines.cmake";
const PROGRESS_MS = 10_000;
/** Ninja's "[3/40]", or Make's "[ 7%]". */
const PROGRESS = /^\[\s*(\d+)(?:\/(\d+)|%)\]/gm;

interface Build {
  readonly root: string;
  readonly folder: string;
  readonly compiler: string;
  readonly cxx: string | undefined;
  /** What CMake's cache is tied to. A change starts afresh. */
  readonly identity: string;
  readonly options: Readonly<Record<string, string>>;
}

function describeBuild(root: string, flavour: Flavour, version: string): Build {
  const { target, sanitize } = flavour;
  if (target && sanitize) throw new Refusal("The sanitizers need the local compiler. Leave out the target, or them.");
  const tools = [findCMake(), findBuildTool()];
  const zig = target && requireZig([target]);
  const compiler = zig ? zig.executable : findCompiler();
  const cxx = zig ? undefined : cxxCompilerFor(compiler);
  const base = packageOf(root);
  const toolchain = join(base, `generated/native/toolchains/${target}.cmake`);
  const settings = zig
    ? [zig.version, ...[toolchain, join(base, "native/zig.cmake")].map((path) => readFileSync(path))]
    : [];
  // An installed package's files may bear any time, so the build tool would miss an upgrade.
  const installed = isProject(root) ? [base, coreStamp(root), packageDigest()] : [];
  return {
    root,
    folder: buildFolder(root, flavour),
    compiler,
    cxx,
    identity: `${[resolve(root), compiler, cxx, ...tools, ...settings, ...installed].join("\n")}\n`,
    options: {
      COLI_VERSION: version,
      COLI_NODE: process.execPath,
      ...(isProject(root) && { COLI_PROJECT: root }),
      COLI_SANITIZE: sanitize === "address" ? "ON" : "OFF",
      COLI_SANITIZE_THREADS: sanitize === "thread" ? "ON" : "OFF",
      COLI_WERROR: process.env.COLI_WERROR ? "ON" : "OFF",
      ...(zig && { CMAKE_TOOLCHAIN_FILE: toolchain, COLI_ZIG: compiler }),
    },
  };
}

function requireSuccess({ compiler }: Build, result: ProcessOutput): void {
  if (result.ok) return;
  const lines = result.stdall
    .split("\n")
    .filter((line) => !/^\[\s*\d+[/%]|^ERROR OMG|^\s+at /.test(line) && !line.startsWith(compiler));
  throw new Refusal(
    `The native build failed, with the compiler ${compiler}:\n${lines.slice(0, 60).join("\n").trimEnd()}`,
  );
}

/** A cross build takes nothing from the shell's CFLAGS and the like, or one commit would not give one archive. */
function shellFor({ options }: Build): typeof capture {
  const ambient = /^(CC|CFLAGS|CPPFLAGS|LDFLAGS|CPATH|C_INCLUDE_PATH|LIBRARY_PATH|SDKROOT|MACOSX_DEPLOYMENT_TARGET)$/;
  const variables = Object.entries(process.env).filter(([name]) => !options.COLI_ZIG || !ambient.test(name));
  return capture({ env: Object.fromEntries(variables) });
}

async function configure(build: Build, engines: readonly Engine[]): Promise<void> {
  const { root, folder, compiler, cxx, identity } = build;
  const needsAddon = engines.some(isAddon);
  const needsMpi = engines.some(({ mpi }) => mpi);
  if (needsMpi && build.options.COLI_ZIG)
    throw new Refusal("An engine for clusters links this machine's MPI. Leave out the target, or MPI.");
  if (needsMpi) requireMpi();
  if (needsAddon && !cxx)
    throw new Refusal("The in-process API needs a C++ compiler, but none was found. Install g++, or name one in CXX.");
  const marker = join(folder, "configured.txt");
  const configured = existsSync(marker) ? readFileSync(marker, "utf8") : "";
  // Once on, it stays on, or engines and modules would take turns at running CMake.
  const addon = needsAddon || (configured.startsWith(identity) && configured.includes('"COLI_ADDON":"ON"'));
  const mpi = needsMpi || (configured.startsWith(identity) && configured.includes('"COLI_MPI":"ON"') && hasMpi());
  const options = { ...build.options, COLI_ADDON: addon ? "ON" : "OFF", COLI_MPI: mpi ? "ON" : "OFF" };
  // Make would not know a new family's target until CMake has run, so the list of engines counts too.
  const lists = layersWith(root, ENGINE_LIST).map((layer) => readFileSync(join(layer, ENGINE_LIST), "utf8"));
  const wanted = identity + JSON.stringify(options) + lists.join("");
  if (configured === wanted) return;
  const stale = configured.startsWith(identity) ? [marker] : [marker, "CMakeCache.txt", "CMakeFiles", "native"];
  for (const path of stale) rmSync(resolve(folder, path), { recursive: true, force: true });

  const cli = require.resolve("cmake-js/bin/cmake-js");
  // cmake-js demands a C++ compiler, which engines don't use.
  const common = [
    "--directory",
    packageOf(root),
    "--out",
    folder,
    "--cc",
    compiler,
    "--cxx",
    cxx ?? compiler,
    "--log-level",
    "error",
  ];
  const definitions = Object.entries(options).map(([name, value]) => `--CD${name}=${value}`);
  requireSuccess(build, await shellFor(build)`${process.execPath} ${cli} configure ${common} ${definitions}`);
  writeAtomically(marker, wanted);
}

/** cmake-js builds one target at a time, which would leave cores idle between engines. */
async function compile(build: Build, engines: readonly Engine[], label: string): Promise<void> {
  const targets = engines.map(({ binary }) => binary);
  const running = shellFor(
    build,
  )`cmake --build ${build.folder} --parallel ${availableParallelism()} --target ${targets}`;
  let percent = 0;
  running.stdout.on("data", (chunk: Buffer) => {
    for (const [, done, total = 100] of chunk.toString().matchAll(PROGRESS))
      percent = Math.floor((100 * Number(done)) / Number(total));
  });
  const ticker = setInterval(() => log(`Building ${label}: ${percent}%`), PROGRESS_MS);
  requireSuccess(build, await running.finally(() => clearInterval(ticker)));
}

/**
 * Builds these engines and answers their paths. Several processes may ask at once; they take turns. The next one may
 * link another version in the same place, so a release has them copied to `keepIn` before its turn ends.
 */
export async function buildEngines(
  root: string,
  engines: readonly Engine[],
  flavour: Flavour = {},
  version = packageVersion,
  keepIn?: string,
): Promise<string[]> {
  if (engines.length === 0) return [];
  const build = describeBuild(root, flavour, version);
  const what = engines.length === 1 ? engines[0]?.binary : `${engines.length} engines`;
  const label = `${what}${flavour.target ? ` for ${flavour.target}` : ""}`;
  for (const folder of [join(root, "build"), build.folder]) makeIgnoredFolder(folder);
  const unlock = await lock(build.folder, {
    stale: 20_000,
    retries: { retries: 6000, factor: 1, minTimeout: 200 },
    onCompromised: () => {},
  });
  try {
    const started = performance.now();
    const stamps = engines.map((engine) => [stampPath(root, flavour, engine), sourceStamp(root, engine)] as const);
    await configure(build, engines);
    await compile(build, engines, label);
    for (const [path, stamp] of stamps) writeAtomically(path, stamp);
    log(`Built ${label} in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
    return engines.map((engine) => {
      const path = enginePath(root, flavour, engine);
      if (!keepIn) return path;
      cpSync(path, join(keepIn, basename(path)));
      return join(keepIn, basename(path));
    });
  } finally {
    await unlock();
  }
}
