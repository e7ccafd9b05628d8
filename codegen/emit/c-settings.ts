// The engines' readers of flags and variables, from the table of settings.
import { LIMITS } from "../../launcher/limits.ts";
import type { Setting } from "../../launcher/setting-types.ts";
import type { Assignments, Bounds, EngineReader, EngineValue } from "../../launcher/settings/engine-readers.ts";
import { type Described, ENGINE_ONLY, PLAIN_VARIABLES, SWITCHES } from "../../launcher/settings/others.ts";
import { FIRST_OF_LIST, SETTINGS } from "../../launcher/settings.ts";

type Row = Described & Partial<Pick<Setting<unknown>, "bounds" | "needs">>;

/** The settings, and whatever else an engine takes. */
export function engineRows(): Row[] {
  const others: Described[] = [...Object.values(SWITCHES), ...PLAIN_VARIABLES, ...ENGINE_ONLY];
  return [...Object.values(SETTINGS), ...others.filter(({ engine }) => engine)];
}

function boundsOf(value: EngineValue, row: Row): Bounds {
  const { whole, min, max } = { ...row.bounds, ...value };
  if (whole === undefined || min === undefined || max === undefined)
    throw new Error(`The engine's ${value.field} is a number, but its setting has no bounds.`);
  return { whole, min, max };
}

function parsing(value: EngineValue, row: Row): string {
  const field = `arguments->${value.field}`;
  switch (value.kind) {
    case "number": {
      const { whole, min, max } = boundsOf(value, row);
      return `coli_value_${whole ? "whole" : "real"}(text, ${min}, ${max}, &${field})`;
    }
    case "text":
      return `(${field} = text) != NULL`;
    case "gigabytes":
      return `coli_value_gigabytes(text, &${field})`;
    case "devices":
      return `coli_value_devices(text, &${field})`;
    case "ranks":
      return `coli_value_rank(text, ${value.min}, ${value.max}, &${field})`;
    case "folders":
      return `coli_value_folder(arguments, text, ${field}, &arguments->${value.count})`;
    case "weights":
      return `coli_value_weight(text, ${field}, &arguments->${value.count})`;
  }
}

function assign(assignments: Assignments = {}): string[] {
  return Object.entries(assignments).map(([field, constant]) => `arguments->${field} = ${constant};`);
}

function body({ words, value, sets }: EngineReader, row: Row): string[] {
  const choices = Object.entries(words ?? {}).flatMap(([spellings, assignments]) => [
    `if (coli_value_is(text, "${spellings}")) {`,
    ...[...assign(assignments), "return true;"].map((line) => `  ${line}`),
    "}",
  ]);
  const result = value ? parsing(value, row) : words ? "false" : "true";
  return [...(words || value ? [] : ["(void)text;"]), ...choices, ...assign(sets), `return ${result};`];
}

function describeValue(value: EngineValue, row: Row): string {
  if (value.kind === "ranks")
    return `${describeValue({ ...value, kind: "number", whole: true }, row)}, for at most ${LIMITS.ranks} ranks`;
  if (value.kind !== "number")
    return {
      text: "a name",
      gigabytes: "a number of GB",
      devices: `at most ${LIMITS.gpus} different numbers such as 0,1`,
      folders: `at most ${LIMITS.drives - 1} folders in all`,
      weights: "from 0 to 1e15",
    }[value.kind];
  const { whole, min, max } = boundsOf(value, row);
  return `a ${whole ? "whole " : ""}number from ${min}${max < Number.MAX_SAFE_INTEGER ? ` to ${max}` : ""}`;
}

function expects({ words = {}, value }: EngineReader, row: Row): string {
  const choices = Object.keys(words).map((spellings) => spellings.split("|")[0]);
  return JSON.stringify([...(value ? [describeValue(value, row)] : []), ...choices].join(" or "));
}

/** What the launcher does by default is not what an engine does. */
export function engineHelp({ help }: Row): string {
  return help.split(";")[0] as string;
}

export function settingsReader(): object {
  const readers: { name: string; lines: string[] }[] = [];
  const define = (spelling: string, lines: string[]): string => {
    const name = `read_${spelling.replace(/^--/, "").replaceAll("-", "_")}`;
    const same = readers.find((reader) => reader.lines.join() === lines.join());
    if (!same) readers.push({ name, lines });
    return same?.name ?? name;
  };
  const variableReader = (name: string, reader: EngineReader, row: Row): string => {
    const kind = reader.value?.kind;
    const isList = kind === "folders" || kind === "weights";
    if (!isList && name !== FIRST_OF_LIST) return define(name, body(reader, row));
    const item = define(`${name}_item`, body(reader, row));
    const call = isList ? `list(arguments, text, ${kind === "folders"}, ${item})` : `first(arguments, text, ${item})`;
    return define(name, [`return coli_value_${call};`]);
  };

  const rows = engineRows().map((row, setting) => ({ ...row, setting }));
  const flags = rows.flatMap((row) =>
    Object.entries(row.engine?.flags ?? {}).map(([spelling, reader]) => {
      const [name, placeholder] = spelling.split(" ") as [string, string?];
      const takes = placeholder ? `"${placeholder}"` : "NULL";
      const help = JSON.stringify(reader.help ?? engineHelp(row));
      return [`"${name}"`, takes, row.setting, define(name, body(reader, row)), expects(reader, row), help].join(", ");
    }),
  );
  const variables = rows
    .toSorted((a, b) => (a.engine?.order ?? 0) - (b.engine?.order ?? 0))
    .flatMap((row) =>
      (row.variables ?? []).map((name) => {
        const reader = row.engine?.variable ?? Object.values(row.engine?.flags ?? {})[0];
        const reading = reader ? [variableReader(name, reader, row), expects(reader, row)] : ["NULL", "NULL"];
        return [`"${name}"`, row.setting, ...reading, row.needs === "stream-experts"].join(", ");
      }),
    );
  return { count: rows.length, readers, flags, variables };
}
