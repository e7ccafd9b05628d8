// `coli` in a clone: the launcher, plus the commands that need the toolchain. Those load their code when they run.
import { launcherProgram } from "../launcher/cli.ts";
import { Refusal } from "../launcher/errors.ts";
import { hostPlatform, selectFamilies } from "../launcher/families.ts";
import { PLATFORMS } from "../launcher/family-table.ts";
import { print, printJson } from "../launcher/output.ts";
import { collect, runProgram } from "../launcher/program.ts";
import { workspaceHost } from "./host.ts";

interface BuildOptions {
  readonly family?: string[];
  readonly target?: string[];
  readonly sanitize?: boolean;
  readonly json?: boolean;
}

interface ReleaseOptions {
  readonly snapshot?: boolean;
  readonly target?: string[];
  readonly out?: string;
  readonly plan?: boolean;
  readonly json?: boolean;
}

function requireHostTarget(targets: readonly string[] = []): void {
  const other = targets.find((target) => target !== hostPlatform());
  if (other === undefined) return;
  const cause = (PLATFORMS as readonly string[]).includes(other)
    ? "cross-building is not implemented"
    : `the targets are ${PLATFORMS.join(", ")}`;
  throw new Refusal(`--target ${other}: ${cause}. This machine builds ${hostPlatform()}.`);
}

async function build(root: string, options: BuildOptions): Promise<void> {
  requireHostTarget(options.target);
  const families = await (await import("../codegen/load.ts")).loadFamilies(root);
  const chosen = selectFamilies(families, options.family);
  (await import("../codegen/generate.ts")).generate(root, families);
  const paths = await (await import("./build.ts")).buildEngines(root, chosen, options);
  if (options.json) printJson(chosen.map(({ id, binary }, index) => ({ id, binary, path: paths[index] })));
  else print(paths.join("\n"));
}

async function release(root: string, options: ReleaseOptions): Promise<void> {
  requireHostTarget(options.target);
  if (!options.snapshot && !options.plan)
    throw new Refusal("Versioned, published releases are not implemented. Pass --snapshot.");
  const pipeline = await import("../release/pipeline.ts");
  const plan = await pipeline.planRelease(root, options.out);
  if (options.plan) return printJson(plan);
  const files = await pipeline.runRelease(root, plan);
  if (options.json) printJson({ ...plan, files });
  else print(files.join("\n"));
}

export async function main(root: string): Promise<void> {
  const program = launcherProgram(workspaceHost(root));
  program
    .command("build")
    .description("regenerate, then compile engines")
    .option("--family <ID>", "only this family; may be repeated", collect)
    .option("--target <TARGET>", "only this machine's own is implemented", collect)
    .option("--sanitize", "with ASan and UBSan; COLI_SANITIZE=1 makes other commands use these engines")
    .option("--json", "print one JSON value")
    .action((options: BuildOptions) => build(root, options));
  program
    .command("release")
    .description("check for drift, build, pack this machine's archive, and run every family from it")
    .option("--snapshot", "mark the version as a snapshot, and publish nothing")
    .option("--target <TARGET>", "only this machine's own is implemented", collect)
    .option("--out <FOLDER>", "where the archive goes; by default dist/")
    .option("--plan", "print the plan as JSON, and build nothing")
    .option("--json", "print one JSON value")
    .action((options: ReleaseOptions) => release(root, options));
  await runProgram(program);
}
