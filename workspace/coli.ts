// `coli` in a clone or a project: the launcher, plus the commands that need the toolchain. Those load their code when they run.
import { Option } from "commander";
import { launcherProgram } from "../launcher/cli.ts";
import { PLATFORMS } from "../launcher/family-table.ts";
import { collect, runProgram } from "../launcher/program.ts";
import type { BuildOptions } from "./build-command.ts";
import { SANITIZERS } from "./engines.ts";
import { findRoot } from "./find-root.ts";
import { workspaceHost } from "./host.ts";
import type { KernelsOptions } from "./kernels-command.ts";
import type { ReleaseOptions } from "./release-command.ts";

export async function main(): Promise<void> {
  const root = findRoot();
  const program = launcherProgram(workspaceHost(root));
  const targets = `${PLATFORMS.join(", ")}; may be repeated`;
  program
    .command("build")
    .description("regenerate, then compile engines")
    .option("--family <ID>", "only this family; may be repeated", collect)
    .option("--target <TARGET>", `build with zig, as a release does, for ${targets}`, collect)
    .addOption(
      new Option(
        "--sanitize [KIND]",
        "with ASan and UBSan, or TSan; COLI_SANITIZE=1 or thread makes other commands use these engines",
      )
        .choices(SANITIZERS)
        .preset("address"),
    )
    .addOption(
      new Option("--mpi", "also link each engine with this machine's MPI, for --ranks").conflicts(["target", "watch"]),
    )
    .addOption(
      new Option("--watch", "after each edit, rebuild and verify the families it touches").conflicts([
        "target",
        "json",
      ]),
    )
    .option("--json", "print one JSON value")
    .action(async (options: BuildOptions) => (await import("./build-command.ts")).build(root, options));
  program
    .command("kernels [NAME...]")
    .description("compare kernels with their portable versions, on every instruction set that this machine has")
    .option("--bench", "time them too")
    .option("--json", "print one JSON value")
    .action(async (names: string[], options: KernelsOptions) =>
      (await import("./kernels-command.ts")).kernels(root, names, options),
    );
  program
    .command("release")
    .description("check for drift, then build, audit, pack, run and publish an archive for each target")
    .option("--snapshot", "mark the version as a snapshot, and publish nothing")
    .option("--target <TARGET>", `by default all of ${targets}`, collect)
    .option("--out <FOLDER>", "where the archives go; by default dist/")
    .option("--no-publish", "build the next version, but make no tag")
    .option("--from <FOLDER>", "publish what --no-publish built there")
    .option("--plan", "print the plan as JSON, and build nothing")
    .option("--json", "print one JSON value")
    .action(async (options: ReleaseOptions) => (await import("./release-command.ts")).release(root, options));
  await runProgram(program);
}
