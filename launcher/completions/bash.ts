// For bash 3.2, which macOS has, and later. It doesn't need the bash-completion package.
import type { Flag, Grammar, Value } from "./grammar.ts";
import { quote } from "./quote.ts";

function offer(value: Value): string {
  if (value === "text") return ":";
  return value === "folder" ? "folders=1" : `words=(${value.map(quote).join(" ")})`;
}

function branch(pattern: string, flags: readonly Flag[], operand: Value): string {
  const values = flags.flatMap(({ names, value }) =>
    value ? [`        ${names.map((name) => `${quote(name)},*`).join(" | ")}) ${offer(value)} ;;\n`] : [],
  );
  return `    ${pattern})
      case $previous,\${current:0:1} in
${values.join("")}        *,-) ${offer(flags.flatMap(({ names }) => names))} ;;
        *) ${offer(operand)} ;;
      esac ;;`;
}

export function bashCompletion({ name, flags, commands }: Grammar): string {
  const names = commands.map((command) => command.name);
  return `_${name}() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD - 1]} command= folders= word
  local -a words=()
  # bash splits --flag=value into three words.
  if [[ $current == = ]]; then current=; elif [[ $previous == = ]]; then previous=\${COMP_WORDS[COMP_CWORD - 2]}; fi
  if ((COMP_CWORD > 1)); then command=\${COMP_WORDS[1]}; fi
  case $command in
${[branch("''", flags, names), ...commands.map(({ name, flags, operand }) => branch(quote(name), flags, operand))].join("\n")}
  esac
  COMPREPLY=()
  if [[ $folders ]]; then
    # Readline then finds and quotes the folders. bash 3.2 has no compopt, and is given a list.
    compopt -o dirnames 2>/dev/null && return
    while IFS= read -r word; do COMPREPLY+=("$(printf %q "$word")"); done < <(compgen -d -- "$current")
  fi
  for word in \${words[@]+"\${words[@]}"}; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}
complete -F _${name} ${name}
`;
}
