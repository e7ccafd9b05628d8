import { $, type Shell } from "zx";
import { Refusal } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";

/** Runs commands in the workspace, with their output shown. */
export function shell(root: string, variables: Readonly<Record<string, string>> = {}): Shell {
  return $({ cwd: root, stdio: ["ignore", "inherit", "inherit"], env: { ...process.env, ...variables } });
}

export type Step = (root: string) => Promise<unknown>;

/** In order, until one fails. Its own output has the cause. */
export async function runSteps(root: string, steps: readonly (readonly [name: string, step: Step])[]): Promise<void> {
  for (const [name, step] of steps) {
    log(`\n== ${name}`);
    try {
      const started = performance.now();
      await step(root);
      log(`== ${name} took ${((performance.now() - started) / 1000).toFixed(0)} s`);
    } catch (error) {
      log(`The step "${name}" failed.${error instanceof Refusal ? ` ${error.message}` : ""}`);
      process.exitCode = 1;
      return;
    }
  }
}
