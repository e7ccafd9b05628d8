import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, CommanderError, InvalidArgumentError } from "commander";
import { Refusal } from "../launcher/errors.ts";
import { log } from "../launcher/output.ts";
import { type CompareOptions, compare } from "./compare.ts";
import { formatReport } from "./report.ts";
import { GEOMETRY } from "./workload.ts";

export function main(packageRoot: string): void {
  try {
    const options = command().parse().opts<CompareOptions & { json?: boolean }>();
    const report = compare(packageRoot, options);
    process.stdout.write(`${options.json ? JSON.stringify(report) : formatReport(report)}\n`);
  } catch (error) {
    if (error instanceof CommanderError) {
      // Commander has printed the help or the mistake.
      process.exitCode = error.exitCode === 0 ? 0 : 2;
    } else if (error instanceof Refusal) {
      log(`error: ${error.message}`);
      process.exitCode = 1;
    } else {
      throw error;
    }
  }
}

function command(): Command {
  const layers = GEOMETRY.num_hidden_layers;
  return new Command("npm run bench --")
    .description("Runs coli and llama.cpp in turn on random 4-bit weights of one geometry, and compares their speed.")
    .option("--rounds <N>", "how many times each engine runs", countUpTo(1000), 3)
    .option("--layers <N>", "cut the model to this many layers", countUpTo(layers), layers)
    .option("--threads <N>", "threads for both engines (default: all cores)", countUpTo(512))
    .option("--scratch <FOLDER>", "keeps llama.cpp and both models, about 8 GB", join(tmpdir(), "coli-bench"))
    .option("--archive <FOLDER>", "an unpacked release, whose engine runs in each round too")
    .option("--json", "print the report as one JSON value")
    .exitOverride();
}

function countUpTo(limit: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= limit) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 1 to ${limit}.`);
  };
}
