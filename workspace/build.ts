import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { which } from "zx";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";
import { log } from "../launcher/output.ts";
import { version } from "../package.json";
import { buildFolder, type Engine, enginePath, type Flavour, sourceStamp, stampPath } from "./engines.ts";
import { capture } from "./shell.ts";

function findTool(what: string, names: readonly string[], debian: string): string {
  const found = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (found) return found;
  const install =
    process.platform === "darwin" ? "xcode-select --install && brew install cmake" : `sudo apt install ${debian}`;
  throw new Refusal(
    `Building an engine needs ${what}, but ${names.join(" or ")} was not found. Install it with \`${install}\`.`,
  );
}

function findBuildTool(): string {
  return findTool("a build tool", ["ninja", "make"], "make");
}

function findCompiler(): string {
  findTool("CMake", ["cmake"], "cmake");
  const { CC } = process.env;
  return CC
    ? findTool("the C compiler that CC names", [CC], "gcc")
    : findTool("a C compiler", ["cc", "gcc", "clang"], "gcc");
}

async function cmakeJs(
  root: string,
  folder: string,
  compiler: string,
  action: string,
  args: readonly string[],
): Promise<void> {
  const cli = createRequire(join(root, "package.json")).resolve("cmake-js/bin/cmake-js");
  // Naming a C++ compiler too stops cmake-js from demanding one; no target uses it.
  const common = ["--directory", root, "--out", folder, "--cc", compiler, "--cxx", compiler, "--log-level", "error"];
  const result = await capture`${process.execPath} ${cli} ${action} ${common} ${args}`;
  if (result.ok) return;
  const lines = result.stdall
    .split("\n")
    .filter((line) => !/^\[\s*\d+[/%]|^ERROR OMG|^\s+at /.test(line) && !line.startsWith(compiler));
  throw new Refusal(
    `The native build failed, with the compiler ${compiler}:\n${lines.slice(0, 60).join("\n").trimEnd()}`,
  );
}

/** CMake's cache is tied to its compiler, build tool and source folder, so a change of any starts afresh. */
async function configure(root: string, folder: string, compiler: string, flavour: Flavour): Promise<void> {
  const options = {
    COLI_VERSION: version,
    COLI_SANITIZE: flavour.sanitize ? "ON" : "OFF",
    COLI_WERROR: process.env.COLI_WERROR ? "ON" : "OFF",
  };
  const marker = join(folder, "configured.txt");
  const toolchain = `${root}\n${compiler}\n${findBuildTool()}\n`;
  // Make would not know a new family's target until CMake has run, so the list of engines counts too.
  const wanted =
    toolchain + JSON.stringify(options) + readFileSync(join(root, "generated/native/engines.cmake"), "utf8");
  const configured = existsSync(marker) ? readFileSync(marker, "utf8") : "";
  if (configured === wanted) return;
  const stale = configured.startsWith(toolchain)
    ? [marker]
    : [marker, join(folder, "CMakeCache.txt"), join(folder, "CMakeFiles")];
  for (const path of stale) rmSync(path, { recursive: true, force: true });
  await cmakeJs(
    root,
    folder,
    compiler,
    "configure",
    Object.entries(options).map(([name, value]) => `--CD${name}=${value}`),
  );
  writeAtomically(marker, wanted);
}

/** Builds these engines and answers their paths. Several processes may ask at once; they take turns. */
export async function buildEngines(root: string, engines: readonly Engine[], flavour: Flavour = {}): Promise<string[]> {
  const compiler = findCompiler();
  const folder = buildFolder(root, flavour);
  mkdirSync(folder, { recursive: true });
  const unlock = await lock(folder, {
    stale: 20_000,
    retries: { retries: 6000, factor: 1, minTimeout: 200 },
    onCompromised: () => {},
  });
  try {
    await configure(root, folder, compiler, flavour);
    for (const engine of engines) {
      const started = performance.now();
      const stamp = sourceStamp(root, engine);
      await cmakeJs(root, folder, compiler, "build", [
        "--target",
        engine.binary,
        "--parallel",
        String(availableParallelism()),
      ]);
      writeAtomically(stampPath(root, flavour, engine), stamp);
      log(`Built ${engine.binary} in ${((performance.now() - started) / 1000).toFixed(1)} s.`);
    }
  } finally {
    await unlock();
  }
  return engines.map((engine) => enginePath(root, flavour, engine));
}
