import type { Command } from "commander";
import { addBench } from "./commands/bench.ts";
import { addChat } from "./commands/chat.ts";
import { addCluster } from "./commands/cluster.ts";
import { addConvert } from "./commands/convert.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addEngine } from "./commands/engine.ts";
import { addInfo } from "./commands/info.ts";
import { addMirror } from "./commands/mirror.ts";
import { addPlan } from "./commands/plan.ts";
import { addRun } from "./commands/run.ts";
import { addServe } from "./commands/serve.ts";
import { addStop } from "./commands/stop.ts";
import { addTune } from "./commands/tune.ts";
import { addVerify } from "./commands/verify.ts";
import { addWeb } from "./commands/web.ts";
import type { Host } from "./host.ts";
import { log } from "./output.ts";
import { createProgram } from "./program.ts";
import { unknownVariables } from "./settings/variables.ts";

/** The commands that a workspace and an archive both have. */
export function launcherProgram(host: Host): Command {
  const program = createProgram("coli", "Runs language models on generated, token-exact engines.", host.version);
  for (const add of [
    addRun,
    addChat,
    addServe,
    addWeb,
    addPlan,
    addCluster,
    addTune,
    addEngine,
    addConvert,
    addMirror,
    addVerify,
    addInfo,
    addDoctor,
    addStop,
    addBench,
  ])
    add(program, host);
  program.hook("preAction", (_, command) => {
    // `coli doctor` has them among its findings.
    if (command.name() !== "doctor") for (const warning of unknownVariables(process.env)) log(`Warning: ${warning}`);
  });
  return program;
}
