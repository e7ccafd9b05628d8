import type { Command } from "commander";
import { bashCompletion } from "./bash.ts";
import { fishCompletion } from "./fish.ts";
import { grammarOf } from "./grammar.ts";
import { powerShellCompletion } from "./powershell.ts";
import { zshCompletion } from "./zsh.ts";

/** By the file name that each shell looks for. */
export function completionScripts(program: Command, familyIds: readonly string[]): Record<string, string> {
  const grammar = grammarOf(program, familyIds);
  return {
    [`${grammar.name}.bash`]: bashCompletion(grammar),
    [`_${grammar.name}`]: zshCompletion(grammar),
    [`${grammar.name}.fish`]: fishCompletion(grammar),
    [`${grammar.name}.ps1`]: powerShellCompletion(grammar),
  };
}
