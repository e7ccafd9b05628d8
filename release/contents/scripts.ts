// What starts the bundled launcher.
import type { Platform } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import { BUNDLE_PATH, NODE_FLOOR } from "./bundle.ts";

/** In syntax that every Node reads, so that an old one gets as far as the message. */
const NODE_SCRIPT = `#!/usr/bin/env node
if (parseInt(process.versions.node, 10) >= ${NODE_FLOOR}) {
  require("../${BUNDLE_PATH}");
} else {
  console.error("coli: this is Node " + process.versions.node + ", but coli needs Node ${NODE_FLOOR} or later. Install it from https://nodejs.org.");
  process.exitCode = 1;
}
`;

/** `coli engine` as one executable, which is what Colibrì's COLI_ENGINE names. */
const ENGINE_SCRIPT = `#!/usr/bin/env node
process.argv.splice(2, 0, "engine");
require("./coli");
`;

const batchScript = (name: string): string =>
  `@echo off
setlocal
call :locate
node "%launcher_folder%${name}" %*
exit /b %errorlevel%

rem Outside a subroutine, cmd mistakes the folder of a script that it found on PATH by a quoted name.
:locate
set "launcher_folder=%~dp0"
exit /b
`.replaceAll("\n", "\r\n");

export function startScripts(target: Platform): Record<string, string> {
  return {
    "bin/coli": NODE_SCRIPT,
    "bin/coli-engine": ENGINE_SCRIPT,
    ...(TARGETS[target].system === "Windows" && {
      "bin/coli.cmd": batchScript("coli"),
      "bin/coli-engine.cmd": batchScript("coli-engine"),
    }),
    // Keeps bin/coli a CommonJS script even where the archive is unpacked inside a project of ES modules.
    "package.json": '{ "private": true, "type": "commonjs" }\n',
  };
}
