// What a shell can complete, read from the commander program.
import type { Command, Option } from "commander";

/** "text" is a value that we can't suggest. */
export type Value = "text" | "folder" | readonly string[];

export interface Flag {
  /** With their dashes. */
  readonly names: readonly string[];
  readonly description: string;
  /** None for a switch. */
  readonly value: Value | undefined;
}

export interface Subcommand {
  readonly name: string;
  readonly description: string;
  readonly flags: readonly Flag[];
  readonly operand: Value;
}

export interface Grammar {
  readonly name: string;
  readonly flags: readonly Flag[];
  readonly commands: readonly Subcommand[];
}

/** The placeholders that stand for a folder. M is a model. */
const FOLDER = /^(M|\w*FOLDER)$/;

const oneLine = (text: string): string => text.replace(/\s+/g, " ").trim();

function valueNamed(placeholder = "", choices?: readonly string[]): Value {
  return choices ?? (FOLDER.test(placeholder) ? "folder" : "text");
}

export function grammarOf(program: Command, familyIds: readonly string[]): Grammar {
  const help = program.createHelp();
  const flagOf = ({ short, long, flags, description, required, argChoices }: Option): Flag => ({
    names: [short, long].filter((name) => name !== undefined),
    description: oneLine(description),
    value: required ? valueNamed(/<(\w+)/.exec(flags)?.[1], long === "--family" ? familyIds : argChoices) : undefined,
  });
  const commands = help.visibleCommands(program);
  const names = commands.map((command) => command.name());
  return {
    name: program.name(),
    flags: help.visibleOptions(program).map(flagOf),
    commands: commands.map((command) => {
      const [operand] = command.registeredArguments;
      return {
        name: command.name(),
        description: oneLine(help.subcommandDescription(command)),
        flags: help.visibleOptions(command).map(flagOf),
        operand: command.name() === "help" ? names : valueNamed(operand?.name(), operand?.argChoices),
      };
    }),
  };
}
