import type { Flag, Grammar, Value } from "./grammar.ts";

const quote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;

/** fish expands the list when it completes, so its words are quoted twice. */
function candidates(value: Value): string[] {
  if (value === "text") return [];
  return ["-a", quote(value === "folder" ? "(__fish_complete_directories)" : value.map(quote).join(" "))];
}

function flagWords({ names, description, value }: Flag): string[] {
  return [
    ...names.map((name) => (name.startsWith("--") ? `-l ${quote(name.slice(2))}` : `-s ${quote(name.slice(1))}`)),
    ...(value ? ["-x", ...candidates(value)] : []),
    `-d ${quote(description)}`,
  ];
}

export function fishCompletion({ name, flags, commands }: Grammar): string {
  const line = (condition: string, words: readonly string[]): string =>
    [`complete -c ${name} -n ${quote(condition)}`, ...words].join(" ");
  const lines = commands.flatMap((command) => {
    const inside = `__${name}_command_is ${command.name}`;
    return [
      line("__fish_use_subcommand", [...candidates([command.name]), `-d ${quote(command.description)}`]),
      ...command.flags.map((flag) => line(inside, flagWords(flag))),
      ...(command.operand === "text" ? [] : [line(inside, candidates(command.operand))]),
    ];
  });
  return `function __${name}_command_is
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]
end

complete -c ${name} -f
${[...flags.map((flag) => line("__fish_use_subcommand", flagWords(flag))), ...lines].join("\n")}
`;
}
