// One printer for both languages, so that the engine and the planner cannot compute different things.
import { camelCase, snakeCase } from "../language/names.ts";
import type { Member, Operator, Term } from "../model.ts";

type Applied = Extract<Term, { kind: "apply" }>;

export interface Language {
  field(name: string): string;
  flag(member: Member): string;
  float(value: number): string;
  /** An operation that this language spells as a call or a cast, given its printed arguments. */
  special(term: Applied, args: string[], operands: string[]): string | undefined;
  equality: Record<"==" | "!=", string>;
}

const OWNERS = { model: "m", layer: "w", scratch: "s" };

export function memberInC({ scope, name, owner }: Member): string {
  return owner ? `m->layers[${print(owner, C)}].${name}` : `${OWNERS[scope]}->${name}`;
}

/** Whether C computes it as a 32-bit int, as it does whatever is made of constants alone. */
function isNarrow(term: Term): boolean {
  if (term.kind !== "apply") return term.kind === "constant";
  if (term.op === "?") return term.args.slice(1).every(isNarrow);
  return (term.op === "/" || term.op === "%") && term.args.every(isNarrow);
}

export const C: Language = {
  field: (name) => `c->${snakeCase(name)}`,
  flag: memberInC,
  float: (value) => (/^-?\d+$/.test(String(value)) ? `${value}.0` : String(value)),
  equality: { "==": "==", "!=": "!=" },
  special({ op, type, args: terms }, args, operands) {
    if (type === "int" && (op === "+" || op === "-" || op === "*") && terms.every(isNarrow))
      return `((int64_t)${operands.join(` ${op} `)})`;
    if (op === "min" || op === "max") return `coli_${op}(${args.join(", ")})`;
    if (op === "pow" && args[1] === "-0.5") return `(1 / sqrt(${args[0]}))`;
    if (op === "pow" || op === "log") return `${op}(${args.join(", ")})`;
    if (op === "has" || op === "at" || op === "floor" || op === "find") return `coli_list_${op}(&${args.join(", ")})`;
    if (op === "length") return `${args[0]}.count`;
    if (op === "int") return `coli_bounded_int(${args.join(", ")})`;
    if (op === "primes") return `coli_prime_sum(${args.join(", ")})`;
    return op === "float" ? `(double)${operands[0]}` : undefined;
  },
};

export function typeScript(fieldPrefix: string): Language {
  return {
    field: (name) => fieldPrefix + name,
    flag: ({ name }) => camelCase(name),
    float: String,
    equality: { "==": "===", "!=": "!==" },
    special({ op, type }, args, operands) {
      if (op === "min" || op === "max" || op === "log") return `Math.${op}(${args.join(", ")})`;
      // A minus sign before the base of ** is a syntax error.
      if (op === "pow") return `(${operands[0]?.replace(/^-.*/, "($&)")} ** ${operands[1]})`;
      if (op === "has") return `${args[0]}.includes(${args[1]})`;
      if (op === "at") return `(${args[0]}[${args[1]}] ?? 0)`;
      if (op === "find") return `${args[0]}.indexOf(${args[1]})`;
      if (op === "floor") return `Math.max(-1, ...${args[0]}.filter((item) => item <= ${operands[1]}))`;
      if (op === "length") return `${args[0]}.length`;
      if (op === "int") return `Math.trunc(Math.min(Math.max(${args[0]}, ${args[1]}), ${args[2]}))`;
      if (op === "primes") return `d.primeSum(${args.join(", ")})`;
      if (op === "/" && type === "int") return `Math.trunc(${operands.join(" / ")})`;
      return op === "float" ? operands[0] : undefined;
    },
  };
}

const LEVELS: readonly (readonly Operator[])[] = [
  ["?"],
  ["||"],
  ["&&"],
  ["==", "!=", "<", "<=", ">", ">="],
  ["+", "-"],
  ["*", "/", "%"],
];
const ATOM = LEVELS.length;

function render(term: Term, language: Language): { text: string; level: number } {
  if (term.kind === "field") return { text: language.field(term.name), level: ATOM };
  if (term.kind === "flag") return { text: language.flag(term.member), level: ATOM };
  if (term.kind === "index") return { text: term.name, level: ATOM };
  if (term.kind === "constant") {
    return { text: term.type === "float" ? language.float(term.value as number) : String(term.value), level: ATOM };
  }
  const args = term.args.map((arg) => render(arg, language));
  const above = (level: number): string[] => args.map((arg) => (arg.level > level ? arg.text : `(${arg.text})`));
  const special = language.special(
    term,
    args.map(({ text }) => unwrapped(text)),
    above(ATOM - 1),
  );
  if (special !== undefined) return { text: special, level: ATOM };
  if (term.op === "!") return { text: `!${above(ATOM - 1)[0]}`, level: ATOM };

  const level = LEVELS.findIndex((operators) => operators.includes(term.op));
  if (term.op === "?") return { text: `${above(level)[0]} ? ${above(level)[1]} : ${above(level)[2]}`, level };
  // Compilers ask for parentheses around && inside ||.
  const inner = term.op === "||" ? level + 1 : level;
  const left = args[0]?.level === level && level !== 3 ? args[0].text : above(inner)[0];
  const symbol = term.op === "==" || term.op === "!=" ? language.equality[term.op] : term.op;
  return { text: `${left} ${symbol} ${above(inner)[1]}`, level };
}

/** Drops parentheses that enclose the whole text. */
function unwrapped(text: string): string {
  let depth = 0;
  for (const character of text.slice(0, -1)) {
    depth += Number(character === "(") - Number(character === ")");
    if (depth === 0) return text;
  }
  return depth > 0 ? text.slice(1, -1) : text;
}

export function print(term: Term, language: Language): string {
  return unwrapped(render(term, language).text);
}
