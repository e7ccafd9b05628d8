// An engine's structures, its config reader and its binding of tensors, state and scratch.

import { snakeCase } from "../language/names.ts";
import { type MatrixUse, matrixUse } from "../matrix-use.ts";
import {
  type ConfigField,
  type Declaration,
  type Family,
  leaves,
  type Member,
  type Program,
  type Term,
  type Tower,
  type View,
} from "../model.ts";
import { backendInitialisers } from "./backends.ts";
import { braces, call, cString, indent, type Piece, statement } from "./c-layout.ts";
import { printSteps } from "./c-steps.ts";
import { C, memberInC, print } from "./terms.ts";
import { kernelsWithoutTwin } from "./whole-token.ts";

const c = (term: Term): string => print(term, C);

const FIELD_TYPES = {
  int: "int64_t",
  choice: "int64_t",
  float: "double",
  flag: "bool",
  bool: "bool",
  ints: "ColiList",
};

const MEMBER_TYPES: Record<Member["type"], string> = {
  matrix: "ColiMatrix ",
  vector: "const float *",
  integers: "const int64_t *",
  table: "ColiTable ",
  state: "ColiState ",
  experts: "ColiExperts *",
  flag: "bool ",
  float: "float *",
  int32: "int32_t *",
  byte: "uint8_t *",
  route: "ColiRoute *",
};

const PRECISIONS = {
  any: "COLI_ANY_PRECISION",
  "at-least-int8": "COLI_AT_LEAST_INT8",
  "as-stored": "COLI_AS_STORED",
  floats: "COLI_AS_FLOATS",
};

function readField(field: ConfigField): Piece {
  const target = C.field(field.name);
  if (field.kind === "derived") return `${target} = ${c(field.value)}`;
  const keys = cString(field.keys.join("|"));
  const read = (kind: string, ...rest: string[]): Piece =>
    call(`${target} = coli_config_${kind}`, "json", keys, ...rest);
  switch (field.kind) {
    case "int":
    case "float": {
      const limits = field.kind === "int" ? [String(field.min), String(field.max)] : [String(field.positive)];
      return field.absent ? read(`${field.kind}_or`, ...limits, c(field.absent)) : read(field.kind, ...limits);
    }
    case "flag":
      return field.test ? read(snakeCase(field.test)) : read("flag_or", String(field.absent));
    case "choice":
      return read("choice_or", cString(field.names.join("|")), "0");
    case "ints":
      return call(
        "coli_config_list",
        "json",
        keys,
        field.names ? cString(field.names.join("|")) : "NULL",
        `&${target}`,
      );
  }
}

function view({ name, shape, rows, transposed }: View): Piece {
  const stored = call("COLI_TENSOR", cString(name), ...shape.map(c));
  const tensor = transposed ? call("coli_transposed", stored) : stored;
  return rows ? call("coli_rows_of", tensor, c(rows.first), c(rows.count), c(rows.step)) : tensor;
}

function use({ multiplied, cpuReads }: MatrixUse): string {
  if (multiplied.kind !== "constant") return `COLI_READ | (${c(multiplied)} ? COLI_MULTIPLIED : 0)`;
  return [cpuReads && "COLI_READ", multiplied.value && "COLI_MULTIPLIED"].filter(Boolean).join(" | ");
}

function declaration(program: Program, step: Declaration, depth: number): string[] {
  const line = (name: string, ...args: Piece[]): string[] => [statement(call(name, "b", ...args), depth)];
  const address = "member" in step ? `&${memberInC(step.member)}` : "";
  switch (step.kind) {
    case "require":
      return line("coli_require", c(step.condition), cString(step.message));
    case "context-limit":
      return line("coli_limit_context", c(step.tokens), cString(step.reason));
    case "flag":
      return line(`${memberInC(step.member)} = coli_has_tensor`, cString(step.tensor));
    case "head":
      return line(`${memberInC(step.member)} = coli_bind_head`, cString(step.tensor), c(step.layer), c(step.width));
    case "unused":
      return step.layers
        ? line("coli_bind_unused_layers", cString(step.pattern), c(step.layers.first), c(step.layers.count))
        : line("coli_bind_unused", cString(step.pattern));
    case "containers":
      return line(
        "coli_bind_containers",
        `COLI_NIBBLES_${step.nibbles.toUpperCase()}`,
        cString(step.overrides ?? ""),
        cString(step.meta ?? ""),
      );
    case "root":
      return line("coli_bind_root", cString(step.candidates.join("|")), cString(step.tensor));
    case "integers":
    case "derived":
      return line("coli_bind_integers", address, view(step.view));
    case "table":
      return [
        `${indent(depth)}for (int64_t expert = 0; coli_each_expert(b, expert, ${c(step.parts)}); expert++) {`,
        statement(call("coli_bind_table_part", "b", address, view(step.view)), depth + 1),
        `${indent(depth)}}`,
      ];
    case "matrix":
      return line(
        "coli_bind_matrix",
        address,
        PRECISIONS[step.precision],
        use(matrixUse(program, step)),
        view(step.view),
      );
    case "vector":
      return line("coli_bind_vector", address, view(step.view));
    case "state":
      return line(
        "coli_bind_state",
        address,
        `COLI_STATE_${step.extent.toUpperCase()}`,
        ...[step.values, step.tokens, step.window].map(c),
      );
    case "scratch":
      return line("coli_bind_scratch", address, c(step.rowBytes));
    case "experts":
      return [
        ...line("coli_bind_experts", address, c(step.count)),
        `${indent(depth)}for (int64_t expert = 0; coli_each_expert(b, expert, ${c(step.count)}); expert++) {`,
        ...["COLI_GATE", "COLI_UP", "COLI_DOWN"].map((part, index) =>
          statement(
            call("coli_bind_expert", "b", memberInC(step.member), part, view(step.parts[index] as View)),
            depth + 1,
          ),
        ),
        `${indent(depth)}}`,
      ];
  }
}

function shapeOf(step: Declaration): string {
  const dims = (...terms: readonly Term[]): string =>
    terms.map((term) => `[${c(term).replaceAll("c->", "")}]`).join("");
  if ("view" in step) {
    const { shape, rows } = step.view;
    return rows ? dims(rows.count, shape.at(-1) as Term) : dims(...shape);
  }
  if (step.kind === "state") {
    const entry = c(step.tokens) === "1" ? "token" : `${c(step.tokens).replaceAll("c->", "")} tokens`;
    return step.extent === "sequence"
      ? dims(step.values)
      : `${dims(step.values)} for each ${entry} of the ${step.extent}`;
  }
  if (step.kind === "scratch") return `[rows]${dims(step.width)}`;
  return step.kind === "experts" ? dims(step.count) : "";
}

/** The lines of a structure, with their comments aligned. */
function structure(entries: readonly (readonly [code: string, comment: string])[]): string {
  const width = Math.max(...entries.map(([code]) => code.length));
  return entries.map(([code, comment]) => `  ${comment ? `${code.padEnd(width)} // ${comment}` : code}`).join("\n");
}

function members({ declarations }: Program, scope: Member["scope"]): string {
  const shapes = new Map<string, Set<string>>();
  for (const step of leaves(declarations)) {
    if (!("member" in step) || step.member.scope !== scope) continue;
    const code = `${MEMBER_TYPES[step.member.type]}${step.member.name};`;
    shapes.set(code, (shapes.get(code) ?? new Set<string>()).add(shapeOf(step) || "in the checkpoint"));
  }
  return structure([...shapes].map(([code, found]) => [code, [...found].join(" or ")]));
}

function programGlue(program: Program, sizesType: string): Record<string, string | boolean> {
  const sizes = Object.entries(program.sizes).map(([name, term]) => `.${snakeCase(name)} = ${c(term)}`);
  const pins = program.pins.map(({ keys, allowed }) =>
    call("coli_config_pin", "json", cString(keys.join("|")), cString(allowed.join("|"))),
  );
  const fields = program.fields.map((field) => {
    const type = FIELD_TYPES[field.kind === "derived" ? field.type : field.kind];
    return `  ${type} ${snakeCase(field.name)};`;
  });
  return {
    drafts: leaves(program.declarations).some(({ kind }) => kind === "head"),
    routes: leaves(program.declarations).some((step) => step.kind === "scratch" && step.member.type === "route"),
    configMembers: fields.join("\n"),
    layerMembers: members(program, "layer"),
    scratchMembers: members(program, "scratch"),
    modelMembers: members(program, "model"),
    readConfig: [
      ...(program.section ? [call("coli_config_enter", "json", cString(program.section))] : []),
      ...pins,
      ...program.fields.map(readField),
      braces(`return (${sizesType})`, sizes),
    ]
      .map((piece) => statement(piece, 1))
      .join("\n"),
    bind: printSteps(program.declarations, {
      layerCondition: (count) => `coli_each_layer(b, layer, ${count})`,
      currentLayer: "Layer *w = &m->layers[layer];",
      leaf: (step, depth) => declaration(program, step, depth),
    }).join("\n"),
  };
}

export function modelGlue(family: Family): object {
  return {
    ...programGlue(family, "ColiModelSizes"),
    backends: backendInitialisers(family),
    wholeToken: kernelsWithoutTwin(family).length === 0,
    idLiteral: cString(family.id),
    modelTypesLiteral: cString(family.modelTypes.join("|")),
    historyNameLiteral: cString(family.historyName),
    metaLiteral: family.companions.meta ? cString(family.companions.meta) : "NULL",
    towers: family.towers.map(({ modality }) => ({ modality, index: `COLI_${modality.toUpperCase()}` })),
  };
}

export function towerGlue(tower: Tower): object {
  return {
    ...programGlue(tower, "ColiTowerSizes"),
    modality: tower.modality,
    whenLiteral: cString(tower.when),
    tensorsLiteral: tower.tensors.map(cString).join(", "),
  };
}
