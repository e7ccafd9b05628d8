// `npm run bench [SCENARIO]...`: coli against llama.cpp and against the machine's limits.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Argument, Option } from "commander";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";
import { LIMITS } from "../launcher/limits.ts";
import { print, printJson } from "../launcher/output.ts";
import { createProgram, runProgram } from "../launcher/program.ts";
import { typedOption, whole } from "../launcher/settings.ts";
import { version } from "../package.json";
import { drawChart } from "./chart.ts";
import { formatReport } from "./report.ts";
import { readResults, resultsFile } from "./results.ts";
import { type RunOptions, runScenarios } from "./run.ts";
import { SCENARIOS } from "./scenarios.ts";
import { openScratch, typedPath } from "./scratch.ts";
import { checksOf, rowsOf } from "./summary.ts";

interface Options extends RunOptions {
  readonly report?: boolean;
  readonly chart?: string;
  readonly markdown?: boolean;
  readonly json?: boolean;
}

async function bench(packageRoot: string, chosen: string[], options: Options): Promise<void> {
  const scratch = openScratch(options.scratch);
  // A damaged file is refused before any time is spent.
  let results = readResults(scratch);
  if (!options.report) {
    await runScenarios(packageRoot, chosen.length > 0 ? chosen : Object.keys(SCENARIOS), { ...options, scratch });
    results = readResults(scratch);
  } else if (chosen.length > 0) {
    results = Object.fromEntries(Object.entries(results).filter(([name]) => chosen.includes(name)));
  }
  if (Object.keys(results).length === 0) {
    throw new Refusal(`${resultsFile(scratch)} has no results to report. Run a scenario first.`);
  }
  if (options.json) printJson({ rows: rowsOf(results), checks: checksOf(results), results });
  else print(formatReport(results, options.markdown));
  if (options.chart) writeAtomically(typedPath(options.chart), drawChart(results));
}

export function main(packageRoot: string): Promise<void> {
  const description =
    "Runs coli and llama.cpp in turns, and reports the latest result of every scenario in the scratch folder.";
  const measuring = ["rounds", "layers", "threads", "archive"];
  const program = createProgram("npm run bench --", description, version)
    .addArgument(new Argument("[SCENARIO...]", "by default, all").choices(Object.keys(SCENARIOS)))
    .addOption(typedOption("--rounds <N>", "how often each measurement is repeated", whole(1, 1000)).default(3))
    .addOption(typedOption("--layers <N>", "cut random models to at most this many layers", whole(1)))
    .addOption(typedOption("--threads <N>", "for all engines; by default, coli's choice", whole(1, LIMITS.threads)))
    .option("--scratch <FOLDER>", "keeps llama.cpp, the models and the results", join(tmpdir(), "coli-bench"))
    .option("--archive <FOLDER>", "an unpacked release, whose engine takes turns too")
    .addOption(new Option("--report", "measure nothing, and report the saved results").conflicts(measuring))
    .option("--chart <FILE>", "also draw the results as SVG")
    .addOption(new Option("--markdown", "print the table as Markdown").conflicts("json"))
    .option("--json", "print one JSON value")
    .action((chosen: string[], options: Options) => bench(packageRoot, chosen, options));
  return runProgram(program);
}
