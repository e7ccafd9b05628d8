// Which environment variables mean something, and to whom.
import { closest } from "fastest-levenshtein";
import { FOREIGN_NAMES, isForeignVariable, UNREAD_VARIABLES } from "../colibri.ts";
import { SETTINGS } from "../settings.ts";
import { type Described, PLAIN_VARIABLES, SWITCHES, TEST_VARIABLES } from "./others.ts";

function variablesOf(rows: readonly Described[]): string[] {
  return rows.flatMap(({ variables }) => variables ?? []);
}

/** A warning for each COLI_* variable that nothing reads. */
export function unknownVariables(environment: NodeJS.ProcessEnv): string[] {
  const ours = variablesOf([...Object.values(SETTINGS), ...Object.values(SWITCHES), ...PLAIN_VARIABLES]);
  // COLI_CTX is nearest to CTX.
  const spellings = new Map([...ours, ...FOREIGN_NAMES].map((name) => [name.replace(/^(COLI_)?/, "COLI_"), name]));
  for (const name of ours) if (name.startsWith("COLI_")) spellings.set(name, name);
  return Object.keys(environment)
    .sort()
    .filter((name) => /^COLI_/i.test(name) && environment[name])
    .flatMap((given) => {
      const name = process.platform === "win32" ? given.toUpperCase() : given;
      if (ours.includes(name) || TEST_VARIABLES.includes(name) || isForeignVariable(name)) return [];
      if (UNREAD_VARIABLES.includes(name)) return `${given} is Colibrì's, and has no effect here. Unset it.`;
      const nearest = spellings.get(closest(name.toUpperCase(), [...spellings.keys()]));
      return `${given} is not a setting, and has no effect. Did you mean ${nearest}?`;
    });
}

/** The launcher has read the settings' variables and put its decisions in flags, so an engine must not read them again. */
export function engineEnvironment(): NodeJS.ProcessEnv {
  const decided = variablesOf(Object.values(SETTINGS));
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !decided.includes(name.toUpperCase())));
}
