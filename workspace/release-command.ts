import { Refusal } from "../launcher/errors.ts";
import { print, printJson } from "../launcher/output.ts";
import { planRelease, runRelease } from "../release/pipeline.ts";

export interface ReleaseOptions {
  readonly snapshot?: boolean;
  readonly target?: string[];
  readonly out?: string;
  readonly plan?: boolean;
  readonly json?: boolean;
}

export async function release(root: string, options: ReleaseOptions): Promise<void> {
  if (!options.snapshot && !options.plan)
    throw new Refusal("Versioned, published releases are not implemented. Pass --snapshot.");
  const plan = await planRelease(root, options.out);
  if (options.plan) return printJson(plan);
  const files = await runRelease(root, plan);
  if (options.json) printJson({ ...plan, files });
  else print(files.join("\n"));
}
