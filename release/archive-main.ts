// The entry point of the launcher that is bundled into an archive, as lib/coli.cjs.
import { join } from "node:path";
import { families } from "../generated/launcher/dispatch.ts";
import { launcherProgram } from "../launcher/cli.ts";
import { messageOf } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";
import { runProgram } from "../launcher/program.ts";
import { archiveHost } from "./archive-host.ts";

try {
  void runProgram(launcherProgram(archiveHost(join(__dirname, ".."), families)));
} catch (error) {
  log(`coli: ${messageOf(error)}`);
  process.exitCode = 1;
}
