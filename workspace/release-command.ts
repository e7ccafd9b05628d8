import { Refusal } from "../launcher/errors.ts";
import { print, printJson } from "../launcher/output.ts";
import { version } from "../package.json";
import { planRelease, runRelease } from "../release/pipeline.ts";
import { formatReport } from "../release/report.ts";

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
  const request = { version: `${version}-snapshot`, snapshot: true, targets: options.target, out: options.out };
  const plan = await planRelease(root, request);
  if (options.plan) return printJson(plan);
  const report = await runRelease(root, plan);
  if (options.json) printJson(report);
  else print(formatReport(report));
}
