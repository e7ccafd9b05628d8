import { Command, CommanderError } from "commander";
import { messageOf, Refusal, UsageError } from "./errors.ts";
import { log } from "./output.ts";

export function createProgram(name: string, description: string, version: string): Command {
  return new Command(name).description(description).version(version).exitOverride().showSuggestionAfterError();
}

/** Exits with 0 on success, 1 on a failed check or refused input, and 2 on wrong usage. */
export async function runProgram(program: Command): Promise<void> {
  // A reader that has seen enough, such as `head`, is no failure.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? 0 : 1));
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
      return;
    }
    log(`${program.name()}: ${messageOf(error)}`);
    if (process.env.COLI_DEBUG && !(error instanceof Refusal)) console.error(error);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  }
}

/** For options that may be given several times. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}
