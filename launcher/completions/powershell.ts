import type { Flag, Grammar, Value } from "./grammar.ts";

/** PowerShell takes typographic quotes for plain ones. */
const quote = (text: string): string => `'${text.replace(/['‘’‚‛]/g, "$&$&")}'`;

/** Windows PowerShell reads a script without this mark in the system's code page. */
const BYTE_ORDER_MARK = "\uFEFF";

/** A tooltip may not be empty. */
const candidate = (word: string, description = ""): string =>
  `@{ Word = ${quote(word)}; Tip = ${quote(description || word)} }`;

function offer(value: Value): string {
  if (value === "text") return "@()";
  return value === "folder" ? "'folder'" : `@(${value.map((word) => candidate(word)).join(", ")})`;
}

function entry(name: string, flags: readonly Flag[], operands: string): string {
  const described = flags.flatMap(({ names, description }) => names.map((name) => candidate(name, description)));
  const values = flags.flatMap(({ names, value }) =>
    value ? names.map((name) => `${quote(name)} = ${offer(value)}`) : [],
  );
  return `    ${quote(name)} = @{
      Flags = @(
        ${described.join("\n        ")}
      )
      Values = @{ ${values.join("; ")} }
      Operands = ${operands}
    }`;
}

export function powerShellCompletion({ name, flags, commands }: Grammar): string {
  const top = entry(
    "",
    flags,
    `@(${commands.map(({ name, description }) => candidate(name, description)).join(", ")})`,
  );
  return `${BYTE_ORDER_MARK}Register-ArgumentCompleter -Native -CommandName ${quote(name)}, ${quote(`${name}.cmd`)} -ScriptBlock {
  param($current, $ast, $cursor)
  $commands = @{
${[top, ...commands.map(({ name, flags, operand }) => entry(name, flags, offer(operand)))].join("\n")}
  }
  $before = @($ast.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } | ForEach-Object { $_.Extent.Text })
  $command = $commands[$(if ($before.Count -gt 1) { $before[1] } else { '' })]
  if (-not $command) { return }
  if ($command.Values.ContainsKey($before[-1])) { $offered = $command.Values[$before[-1]] }
  elseif ($current.StartsWith('-')) { $offered = $command.Flags }
  else { $offered = $command.Operands }
  if ($offered -is [string]) {
    return [System.Management.Automation.CompletionCompleters]::CompleteFilename($current) |
      Where-Object { $_.ResultType -eq 'ProviderContainer' }
  }
  $offered | Where-Object { $_.Word.StartsWith($current) } | ForEach-Object {
    [System.Management.Automation.CompletionResult]::new($_.Word, $_.Word, 'ParameterValue', $_.Tip)
  }
}
`;
}
