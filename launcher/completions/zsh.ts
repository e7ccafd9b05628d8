import type { Flag, Grammar, Value } from "./grammar.ts";
import { quote } from "./quote.ts";

function action(value: Value): string {
  if (value === "text") return " ";
  // _arguments evaluates the list.
  return value === "folder" ? "_files -/" : `(${value.map((word) => word.replace(/[^\w.-]/gu, "\\$&")).join(" ")})`;
}

/** Each may be offered again, since commander doesn't say which flags repeat. */
function specifications(flags: readonly Flag[]): string[] {
  return flags.flatMap(({ names, description, value }) => {
    const explanation = `[${description.replace(/[\\[\]:]/g, "\\$&")}]`;
    return names.map((name) => (value ? `*${name}=${explanation}:value:${action(value)}` : `${name}${explanation}`));
  });
}

function call(specifications: readonly string[], indent: string): string {
  return ["_arguments", ...specifications.map(quote)].join(` \\\n${indent}`);
}

export function zshCompletion({ name, flags, commands }: Grammar): string {
  const described = commands.map(({ name, description }) => quote(`${name}:${description.replaceAll("\\", "\\\\")}`));
  const branches = commands.map(
    ({ name, flags, operand }) =>
      `  ${quote(name)})\n    ${call([...specifications(flags), `*:argument:${action(operand)}`], "      ")} ;;`,
  );
  return `#compdef ${name}
if ((CURRENT == 2)); then
  local -a subcommands=(
    ${described.join("\n    ")}
  )
  if [[ $PREFIX == -* ]]; then
    ${call(specifications(flags), "      ")}
  else
    _describe command subcommands
  fi
  return
fi
shift words
((CURRENT--))
case $words[1] in
${branches.join("\n")}
esac
`;
}
