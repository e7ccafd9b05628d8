// The engines' own tests on the builds that ship. The smoke test has only the oracle cases and one check of the kernels.

import { PLATFORMS } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import { smokeRuns } from "../release/emulators.ts";
import { shell } from "./shell.ts";

/** Emulators are slow, so they get the files about formats, files and pipes, which differ by system and processor. */
const EMULATED = ["platform", "protocol", "formats"].map((name) => `test/engine/${name}.test.ts`);

export async function testTargets(root: string): Promise<void> {
  for (const target of PLATFORMS) {
    const [run] = smokeRuns(target).smoke;
    if (!run) continue;
    log(`\n${target}, ${run.name}`);
    const variables = { COLI_WERROR: "1", COLI_TARGET: target, COLI_RUNNER: run.runner.join(" "), WINEDEBUG: "-all" };
    const $ = shell(root, { ...variables, LC_ALL: "C.UTF-8" });
    await $`node bin/coli.js kernels`;
    await $`npx vitest run ${run.runner.length > 0 ? EMULATED : "test/engine"}`;
  }
}
