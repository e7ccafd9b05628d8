// The workflows' steps that build and publish archives. ci/archive.ts runs them in between.
import { appendFileSync } from "node:fs";
import { type Step, shell } from "./shell.ts";

/** Builds into dist/, and hands the version to later jobs: an empty one when there is nothing to release. */
async function build(root: string, flag: string): Promise<void> {
  const $ = shell(root)({ stdio: ["ignore", "pipe", "inherit"] });
  const { version } = (await $`node bin/coli.js release ${flag} --json`).json<{ version: string | null }>();
  if (process.env.GITHUB_OUTPUT) appendFileSync(process.env.GITHUB_OUTPUT, `version=${version ?? ""}\n`);
}

export const RELEASE_STEPS: Record<string, Step> = {
  snapshot: (root) => build(root, "--snapshot"),
  candidate: (root) => build(root, "--no-publish"),
  publish: (root) => shell(root)`node bin/coli.js release --from dist`,
};
