// A family's planner adapter: the engine's config reader and declarations again, in TypeScript.
import { type StatementStructures, StructureKind } from "ts-morph";
import { camelCase } from "../language/names.ts";
import { matrixUse } from "../matrix-use.ts";
import type {
  ConfigField,
  Data,
  Declaration,
  Distribution,
  Family,
  Program,
  StepOver,
  Term,
  Tower,
  View,
} from "../model.ts";
import { print, typeScript } from "./terms.ts";

const quote = JSON.stringify;
const local = (term: Term): string => print(term, typeScript(""));
const ts = (term: Term): string => print(term, typeScript("c."));

const FIELD_TYPES = {
  int: "number",
  choice: "number",
  float: "number",
  flag: "boolean",
  bool: "boolean",
  ints: "readonly number[]",
};

function readField(field: ConfigField): string {
  if (field.kind === "derived") return local(field.value);
  const read = (...rest: unknown[]): string =>
    `json.${field.kind}(${[quote(field.keys.join("|")), ...rest].join(", ")})`;
  switch (field.kind) {
    case "int":
      return read(field.min, field.max, ...(field.absent ? [local(field.absent)] : []));
    case "float":
      return read(field.positive, ...(field.absent ? [local(field.absent)] : []));
    case "flag":
      return field.test ? `json.${field.test}(${quote(field.keys.join("|"))})` : read(field.absent);
    case "choice":
      return read(quote(field.names.join("|")));
    case "ints":
      return read(...(field.names ? [quote(field.names.join("|"))] : []));
  }
}

function view({ name, shape, rows, transposed }: View): string {
  const picked = rows ? `, rows: [${[rows.first, rows.count, rows.step].map(ts).join(", ")}]` : "";
  return `{ name: ${quote(name)}, shape: [${shape.map(ts).join(", ")}]${picked}${transposed ? ", transposed: true" : ""} }`;
}

function distribution({ mean, spread }: Distribution): string {
  return `{ mean: ${ts(mean)}, spread: ${ts(spread)} }`;
}

/** An arrow function that names its index only if it uses it. */
function over(index: string, body: string): string {
  const used = new RegExp(`(?<![\\w.])${index}\\b`).test(body.replace(/"(\\.|[^"\\])*"/g, ""));
  return `(${used ? index : ""}) => ${body}`;
}

/** Nothing for a matrix that stays on the CPU, as all of a tower's do. */
function gpuUse(program: Program, matrix: Extract<Declaration, { kind: "matrix" }>): string | undefined {
  if ("modality" in program) return undefined;
  const { multiplied, cpuReads } = matrixUse(program, matrix);
  const use = cpuReads ? '"copied"' : '"moved"';
  if (multiplied.kind === "constant") return multiplied.value ? `gpu: ${use}` : undefined;
  return `gpu: (${ts(multiplied)}) && ${use}`;
}

function declaration(program: Program, step: StepOver<Declaration>): string {
  const block = (steps: readonly StepOver<Declaration>[]): string => `{\n${declarations(program, steps).join("\n")}\n}`;
  switch (step.kind) {
    case "layers":
      if (step.first) return `d.atLayer(${ts(step.first)}, ${over("layer", block(step.body))});`;
      return `d.eachLayer(${ts(step.count)}, ${over("layer", block(step.body))});`;
    case "branch":
      if (declarations(program, [...step.yes, ...step.no]).length === 0) return "";
      return `if (${ts(step.condition)}) ${block(step.yes)}${step.no.length > 0 ? ` else ${block(step.no)}` : ""}`;
    case "require":
      return `d.require(${ts(step.condition)}, ${quote(step.message)});`;
    case "flag":
      return `const ${camelCase(step.member.name)} = d.hasTensor(${quote(step.tensor)});`;
    case "head":
      return `const ${camelCase(step.member.name)} = d.head(${quote(step.tensor)}, ${ts(step.layer)}, ${ts(step.width)});`;
    case "matrix": {
      const extras = [
        step.random && `random: ${distribution(step.random)}`,
        step.lookup && `lookup: ${ts(step.lookup)}`,
        gpuUse(program, step),
      ].filter(Boolean);
      return `d.matrix(${quote(step.precision)}, ${view(step.view)}${extras.length > 0 ? `, { ${extras.join(", ")} }` : ""});`;
    }
    case "vector":
      return `d.vector(${view(step.view)}, ${distribution(step.random)});`;
    case "experts":
      return `d.experts(${ts(step.count)}, ${ts(step.active)}, ${over("expert", `[${step.parts.map(view).join(", ")}]`)});`;
    case "state":
      return `d.state(${[quote(step.extent), ...[step.values, step.tokens, step.window].map(ts)].join(", ")});`;
    case "context-limit":
      return `d.limitContext(${ts(step.tokens)}, ${quote(step.reason)});`;
    case "root":
      return `d.root(${quote(step.candidates)}, ${quote(step.tensor)});`;
    case "integers":
      return `d.integers(${view(step.view)}, ${ts(step.below)});`;
    case "derived":
      return `d.derived(${view(step.view)}, { rule: ${quote(step.rule)}, args: [${step.args.map(ts).join(", ")}] });`;
    case "table":
      return `d.table(${ts(step.parts)}, ${over("expert", `(${view(step.view)})`)});`;
    case "scratch":
      return `d.scratch(${quote(step.member.name)}, ${ts(step.rowBytes)});`;
    case "containers":
    case "unused":
      return "";
  }
}

function declarations(program: Program, steps: readonly StepOver<Declaration>[]): string[] {
  return steps.map((step) => declaration(program, step)).filter(Boolean);
}

function data(value: Data): string {
  if (value.kind === "literal") return quote(value.value);
  if (value.kind === "term") return ts(value.term);
  if (value.kind === "array") return `[${value.items.map(data).join(", ")}]`;
  return `{ ${value.entries.map(([key, entry]) => `${quote(key)}: ${data(entry)}`).join(", ")} }`;
}

function adapter(program: Program, sizesType: string, ...more: string[]): StatementStructures[] {
  const json = { name: "json", type: "ConfigReader" };
  const sizes = Object.entries(program.sizes).map(([name, term]) => `${name}: ${ts(term)}`);
  return [
    {
      kind: StructureKind.ImportDeclaration,
      isTypeOnly: true,
      namedImports: ["ConfigReader", "Declarations", sizesType],
      moduleSpecifier: "coli/family-table",
    },
    {
      kind: StructureKind.Interface,
      name: "Config",
      properties: program.fields.map((field) => ({
        name: field.name,
        type: FIELD_TYPES[field.kind === "derived" ? field.type : field.kind],
      })),
    },
    {
      kind: StructureKind.Function,
      name: "readConfig",
      parameters: [json],
      returnType: "Config",
      statements: [
        ...(program.section ? [`json.enter(${quote(program.section)});`] : []),
        ...program.pins.map(({ keys, allowed }) => `json.pin(${quote(keys.join("|"))}, ${quote(allowed.join("|"))});`),
        ...program.fields.map((field) => `const ${field.name} = ${readField(field)};`),
        `return { ${program.fields.map(({ name }) => name).join(", ")} };`,
      ],
    },
    {
      kind: StructureKind.Function,
      name: "describe",
      isExported: true,
      parameters: [json, { name: "d", type: "Declarations" }],
      returnType: sizesType,
      statements: [
        "const c = readConfig(json);",
        ...declarations(program, program.declarations),
        `return { ${[...sizes, ...more].join(", ")} };`,
      ],
    },
  ];
}

export function plannerAdapter(family: Family): StatementStructures[] {
  return adapter(family, "ModelSizes");
}

export function towerAdapter(tower: Tower): StatementStructures[] {
  const around = tower.around ? [`around: ${quote(tower.around)}`] : [];
  return adapter(tower, "TowerSizes", `processor: ${data(tower.processor)}`, ...around);
}
