// The steps of CI, cheap ones first: `node bin/run.js ci/main.ts [STEP]...`. .ci/run installs their tools.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { filesUnder } from "../codegen/tree.ts";
import { hostPlatform } from "../launcher/families.ts";
import { PLATFORMS } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import { fuzz } from "./fuzz.ts";
import { RELEASE_STEPS } from "./release.ts";
import { runSteps, type Step, shell } from "./shell.ts";
import { testTargets } from "./targets.ts";

const STRICT = { COLI_WERROR: "1" };
/** The tests in test/cross that other steps run. */
const OWN_STEPS = "test/cross/{cluster,vulkan}*";

/** The checks compile the same core many times, in several folders. What is published is compiled without this. */
function compilerCache(root: string): Record<string, string> {
  return {
    CMAKE_C_COMPILER_LAUNCHER: "ccache",
    CCACHE_BASEDIR: root,
    CCACHE_DEPEND: "1",
    CCACHE_NOHASHDIR: "1",
    CCACHE_SLOPPINESS: "locale,include_file_ctime,include_file_mtime",
    CCACHE_DIR: join(root, "build/ccache"),
  };
}

function cSources(root: string, ...folders: string[]): string[] {
  return folders.flatMap((folder) => filesUnder(root, folder)).filter((path) => /\.(c|cc|h)$/.test(path));
}

const CHECKS: Record<string, Step> = {
  async lint(root) {
    const $ = shell(root);
    await $`npx biome ci --error-on-warnings .`;
    await $`npx tsc`;
    await $`npx tsc --project web`;
    await $`clang-format --dry-run --Werror ${cSources(root, "native", "generated", "test")}`;
    await $`actionlint`;
    await $`ruff check .`;
    await $`ruff format --check .`;
  },
  drift: (root) => shell(root)`node bin/coli-gen.js check`,
  start: (root) => shell(root, STRICT)`npm start`,
  test: (root) => shell(root, STRICT)`npm test`,
  // On the archive that `start` packed.
  conformance: (root) => shell(root, { ...STRICT, COLI_TEST_CONFORMANCE: "1" })`npx vitest run`,
  async sanitize(root) {
    // With clang, so that the sources are free of both compilers' warnings.
    const $ = shell(root, { ...STRICT, CC: "clang", COLI_SANITIZE: "1" });
    await $`node bin/coli.js build --sanitize`;
    await $`node bin/coli.js kernels`;
    await $`npx vitest run test/engine test/launcher test/streaming`;
  },
  async races(root) {
    // By default it sleeps for a second at each exit, and an engine's workers and readers are joined by then.
    const tsan = { CC: "clang", COLI_SANITIZE: "thread", TSAN_OPTIONS: "halt_on_error=1 atexit_sleep_ms=20" };
    await shell(root, { ...STRICT, ...tsan, FAULT_RUNS: "40" })`npx vitest run test/streaming/faults.test.ts`;
  },
  // On the objects that `test` and `sanitize` compiled.
  async cluster(root) {
    const $ = shell(root, { ...STRICT, COLI_TEST_CROSS: "1" });
    await $`node bin/coli.js build --mpi`;
    await $`npx vitest run test/cross/cluster`;
    const sanitized = shell(root, { ...STRICT, COLI_TEST_CROSS: "1", CC: "clang", COLI_SANITIZE: "1" });
    await sanitized`npx vitest run test/cross/cluster -t ${"on 3 that stream|side by side|drive fails"}`;
  },
  // On lavapipe, with the engines that `test` and `sanitize` built.
  async vulkan(root) {
    const $ = shell(root, { ...STRICT, COLI_TEST_CROSS: "1" });
    await $`node bin/coli.js build`;
    await $`npx vitest run test/cross/vulkan`;
    const sanitized = shell(root, { ...STRICT, COLI_TEST_CROSS: "1", CC: "clang", COLI_SANITIZE: "1" });
    await sanitized`npx vitest run test/cross/vulkan-placement test/cross/vulkan-faults -t ${"on disk|two devices|slices|any allocation"}`;
  },
  fuzz,
  // `start` has packed and tested this machine's archive.
  release(root) {
    const targets = PLATFORMS.filter((target) => target !== hostPlatform()).flatMap((target) => ["--target", target]);
    return shell(root, STRICT)`node bin/coli.js release --snapshot ${targets}`;
  },
  targets: testTargets,
  cross(root) {
    // Most of these tests compile in a temporary workspace of their own.
    const $ = shell(root, { ...STRICT, CCACHE_BASEDIR: tmpdir(), COLI_TEST_CROSS: "1" });
    return $`npx vitest run --exclude ${OWN_STEPS}`;
  },
};

const ON_REQUEST: Record<string, Step> = {
  ...RELEASE_STEPS,
  async format(root) {
    const $ = shell(root);
    await $`npx biome check --write .`;
    await $`clang-format -i ${cSources(root, "native", "test")}`;
    await $`node bin/coli-gen.js generate`;
    await $`ruff format .`;
  },
};

export async function main(root: string): Promise<void> {
  const all = { ...CHECKS, ...ON_REQUEST };
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS);
  const unknown = names.find((name) => !Object.hasOwn(all, name));
  if (names.every((name) => Object.hasOwn(CHECKS, name))) Object.assign(process.env, compilerCache(root));
  if (unknown === undefined)
    return runSteps(
      root,
      names.map((name) => [name, all[name] as Step]),
    );
  log(`There is no step "${unknown}". The steps are: ${Object.keys(all).join(", ")}.`);
  process.exitCode = 2;
}
