// `coli-gen family show`: a family as people read it. Sizes are formulas over the descriptor's config fields.
import { type FamilySummary, familySummary } from "../../launcher/families.ts";
import { LAYOUT } from "../../launcher/limits.ts";
import type { Modality } from "../../launcher/media/media.ts";
import { table } from "../../launcher/output.ts";
import { type Language, print, typeScript } from "../emit/terms.ts";
import type { ConfigField, Declaration, Family, Outline, Program, StepOver, Term, View } from "../model.ts";

/** `when` lists the conditions for something to be there, the outermost first. */
interface ProgramSheet {
  readonly config: readonly { readonly name: string; readonly from: string }[];
  /** Indented lines. */
  readonly layers: readonly string[];
  readonly tensors: readonly { readonly name: string; readonly shape: string; readonly when: readonly string[] }[];
}

export interface FamilySheet extends FamilySummary, ProgramSheet {
  readonly file: string;
  readonly state: readonly { readonly name: string; readonly bytes: string; readonly when: readonly string[] }[];
  readonly towers: readonly (ProgramSheet & { readonly modality: Modality })[];
}

const SCRIPT = typeScript("");
const FORMULA: Language = {
  ...SCRIPT,
  equality: { "==": "==", "!=": "!=" },
  special(term, args, operands) {
    if (term.op === "at") return `${args[0]}[${args[1]}]`;
    return term.op === "/" ? undefined : SCRIPT.special(term, args, operands)?.replaceAll("Math.", "");
  },
};

function formula(term: Term): string {
  return print(term, FORMULA);
}

function operand(term: Term): string {
  return term.kind === "apply" && term.op !== "*" ? `(${formula(term)})` : formula(term);
}

function negated(condition: Term): Term {
  const [inner] = condition.kind === "apply" && condition.op === "!" ? condition.args : [];
  return inner ?? { kind: "apply", type: "bool", op: "!", args: [condition] };
}

function source(field: ConfigField): string {
  if (field.kind === "derived") return `= ${formula(field.value)}`;
  const absent = "absent" in field && typeof field.absent === "object" ? formula(field.absent) : undefined;
  const fallback = field.kind === "flag" && !field.test ? String(field.absent) : absent;
  const names = "names" in field ? field.names?.map((name, index) => `${index} is ${name}`).join(", ") : undefined;
  return field.keys.join(" or ") + (names ? `; ${names}` : "") + (fallback ? `; by default ${fallback}` : "");
}

/** A block that runs twice in a row, as for queries and then keys, is shown once. */
function outlineLines(nodes: readonly Outline[]): string[] {
  const indented = (inner: readonly Outline[]): string[] => outlineLines(inner).map((line) => `  ${line}`);
  const groups = nodes.map((node): string[] => {
    if (node.kind === "layers") return [`for each of ${formula(node.count)}:`, ...indented(node.inner)];
    if (node.kind === "block") return [node.at ? `${node.name} at ${node.at}` : node.name, ...indented(node.inner)];
    const [yes, no] = [indented(node.yes), indented(node.no)];
    if (yes.length === 0) return no.length > 0 ? [`if ${formula(negated(node.condition))}:`, ...no] : [];
    return [`if ${formula(node.condition)}:`, ...yes, ...(no.length > 0 ? ["otherwise:", ...no] : [])];
  });
  return groups.filter((lines, index) => String(lines) !== String(groups[index - 1])).flat();
}

function* underConditions(
  steps: readonly StepOver<Declaration>[],
  conditions: readonly Term[] = [],
): Generator<[Declaration, string[]]> {
  for (const step of steps) {
    if (step.kind === "layers") yield* underConditions(step.body, conditions);
    else if (step.kind === "branch") {
      yield* underConditions(step.yes, [...conditions, step.condition]);
      yield* underConditions(step.no, [...conditions, negated(step.condition)]);
    } else yield [step, conditions.map(formula)];
  }
}

function viewsOf(step: Declaration): readonly View[] {
  return step.kind === "experts" ? step.parts : "view" in step ? [step.view] : [];
}

/** As stateBytes in launcher/model/declarations.ts has it. */
function stateBytes({ extent, values, tokens, window }: Extract<Declaration, { kind: "state" }>): string {
  const size = `${operand(values)} * ${extent === "context" || extent === "window" ? "width" : 4}`;
  if (extent === "sequence") return size;
  const divisor = tokens.kind === "apply" ? `(${formula(tokens)})` : formula(tokens);
  const single = formula(tokens) === "1";
  const spare = single ? LAYOUT.undoTokens : `${operand(tokens)} + ${LAYOUT.undoTokens - 1}`;
  const held = extent === "context" ? "context" : `min(context, ${formula(window)} + ${spare})`;
  return `${single ? held : `ceil(${held} / ${divisor})`} * ${size}`;
}

function distinct<Row>(rows: readonly Row[]): Row[] {
  return [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
}

function programSheet({ fields, outline, declarations }: Program): ProgramSheet {
  const tensors = [...underConditions(declarations)].flatMap(([step, when]) =>
    viewsOf(step).map(({ name, shape }) => ({ name, shape: `[${shape.map(formula).join(", ")}]`, when })),
  );
  const config = fields.map((field) => ({ name: field.name, from: source(field) }));
  return { config, layers: outlineLines(outline), tensors: distinct(tensors) };
}

export function familySheet(family: Family): FamilySheet {
  const state = [...underConditions(family.declarations)].flatMap(([step, when]) => {
    if (step.kind !== "state") return [];
    const name = `${step.member.scope === "layer" ? "layers.{layer}." : ""}${step.member.name}`;
    return [{ name, bytes: stateBytes(step), when }];
  });
  return {
    ...familySummary(family),
    file: family.file,
    ...programSheet(family),
    state,
    towers: family.towers.map((tower) => ({ modality: tower.modality, ...programSheet(tower) })),
  };
}

/** Conditions can be long, so each stands over the rows that it governs. */
function byCondition(rows: readonly (readonly [name: string, value: string, when: readonly string[]])[]): string[] {
  const lines = table(rows.map(([name, value, when]) => ["  ".repeat(when.length) + name, value])).split("\n");
  return rows.flatMap(([, , when], index) => {
    const fresh = when.findIndex((condition, depth) => condition !== rows[index - 1]?.[2][depth]);
    const headings = when.map((condition, depth) => `${"  ".repeat(depth)}if ${condition}:`);
    return [...(fresh < 0 ? [] : headings.slice(fresh)), lines[index] as string];
  });
}

export function formatSheet(sheet: FamilySheet): string {
  const section = (title: string, lines: readonly string[]): string =>
    [title, ...lines.map((line) => `  ${line}`)].join("\n");
  const program = ({ config, layers, tensors }: ProgramSheet, owner: string): string[] => [
    section(`Config${owner}`, table(config.map(({ name, from }) => [name, from])).split("\n")),
    section(`Layers${owner}`, layers),
    section(`Tensors${owner}`, byCondition(tensors.map(({ name, shape, when }) => [name, shape, when]))),
  ];
  return [
    table([
      [sheet.id, sheet.file],
      ["model_type", sheet.model_types.join(", ")],
      ["Engine", sheet.binary],
      ["Platforms", sheet.platforms.join(", ") || "none"],
      ["Capabilities", sheet.capabilities.join(", ")],
    ]),
    ...program(sheet, ""),
    section(
      "State of a session, in bytes; width is 2, or 4 with --exact",
      byCondition(sheet.state.map(({ name, bytes, when }) => [name, bytes, when])),
    ),
    ...sheet.towers.flatMap((tower) => program(tower, ` of the ${tower.modality} tower`)),
  ].join("\n\n");
}
