// The engines' own tests on the builds that ship. The smoke test has only the oracle cases and one check of the kernels.

import { join } from "node:path";
import { PLATFORMS } from "../launcher/family-table.ts";
import { log } from "../launcher/output.ts";
import { smokeRuns } from "../release/emulators.ts";
import { withRunner } from "../release/runner.ts";
import { shell } from "./shell.ts";

/** Emulators are slow, so they get the files about formats, files and pipes, which differ by system and processor. */
const EMULATED = ["engine/platform", "engine/protocol", "engine/formats", "streaming/history"].map(
  (name) => `test/${name}.test.ts`,
);

export async function testTargets(root: string): Promise<void> {
  for (const target of PLATFORMS) {
    const [run] = smokeRuns(target).smoke;
    if (!run) continue;
    log(`\n${target}, ${run.name}`);
    await withRunner(run, join(root, "build", target), async (variables) => {
      const $ = shell(root, { ...variables, COLI_WERROR: "1", COLI_TARGET: target });
      await $`node bin/coli.js kernels`;
      await $`npx vitest run ${run.runner.length > 0 ? EMULATED : "test/engine"}`;
    });
  }
}
