// The Jinja package, made to agree with Python's where chat templates show a difference, and blind to a shield's marks.
import { isDeepStrictEqual } from "node:util";
import { Environment, Interpreter, parse, tokenize } from "@huggingface/jinja";
import { dumps, type JsonOptions, str, strip, type Value } from "./python.ts";
import type { Shield } from "./shield.ts";
import { strftime } from "./strftime.ts";

/** A node of the package's syntax tree. Each type has only some of these fields. */
interface Node {
  type: string;
  value: unknown;
  body: Node[];
  alternate: Node[];
  defaultBlock: Node[];
  args: Node[];
  computed: boolean;
  negate: boolean;
  operator: { value: string };
  left: Node;
  right: Node;
  operand: Node;
  filter: Node;
  test: Node;
  callee: Node;
  object: Node;
  property: Node;
  key: Node;
  iterable: Node;
  lhs: Node;
}

export interface Compiled {
  /** Its identifiers and string literals: all that it can read, or compare with. */
  readonly words: ReadonlySet<string>;
  reads(name: string): boolean;
  render(variables: Readonly<Record<string, unknown>>, shield: Shield): string;
}

/** The sandbox of Python's Jinja has this limit too. */
const MAX_RANGE = 100_000;

function range(first: number, last?: number, step = 1): number[] {
  const [start, stop] = last === undefined ? [0, first] : [first, last];
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= MAX_RANGE)) throw new Error(`a range has more than ${MAX_RANGE} numbers`);
  return Array.from({ length }, (_, index) => start + index * step);
}

export const GLOBALS = {
  true: true,
  false: false,
  none: null,
  True: true,
  False: false,
  None: null,
  range,
  strftime_now: (format: string): string => strftime(new Date(), format),
  raise_exception: (message: string): never => {
    throw new Error(message);
  },
};

const STATEMENTS = new Set([
  "If",
  "For",
  "Set",
  "Macro",
  "CallStatement",
  "FilterStatement",
  "Comment",
  "Break",
  "Continue",
]);
const DICTIONARY_METHODS = new Set(["items", "keys", "values", "get"]);
const JSON_OPTIONS = ["ensure_ascii", "indent", "separators", "sort_keys"];

/** The package exports none of its classes of values, but converts what a variable is set to. */
function wrap(value: unknown): Value {
  return new Environment().set("value", value);
}

function known(value: Value): Node {
  return { type: "Known", value } as Node;
}

/** The package looks for `caller` and `kwargs` only in instances of its own classes. */
function nodeLike(node: Node, fields: Partial<Node>): Node {
  return Object.assign(Object.create(Object.getPrototypeOf(node)), fields);
}

/** Adds the nodes that the package lacks: one that prints, and a scope for each round of a loop. */
function prepare(node: Node): Node {
  if (node.type === "StringLiteral") return node;
  if (!STATEMENTS.has(node.type)) return nodeLike(node, { type: "Print", operand: node });
  for (const block of ["body", "alternate", "defaultBlock"] as const) node[block] &&= node[block].map(prepare);
  if (node.type !== "For") return node;
  node.body = [nodeLike(node, { type: "Round", body: node.body })];
  if (node.iterable.type === "SelectExpression")
    node.iterable.lhs = nodeLike(node, { type: "Each", operand: node.iterable.lhs });
  else node.iterable = nodeLike(node, { type: "Each", operand: node.iterable });
  return node;
}

class PythonInterpreter extends Interpreter {
  constructor(
    environment: Environment,
    private readonly shield: Shield,
  ) {
    super(environment);
  }

  override evaluate(...[statement, scope]: Parameters<Interpreter["evaluate"]>): ReturnType<Interpreter["evaluate"]> {
    return (statement ? this.value(statement as Node, scope) : wrap(undefined)) as ReturnType<Interpreter["evaluate"]>;
  }

  private inherited(node: Partial<Node>, scope: Environment): Value {
    return super.evaluate(node as Node, scope);
  }

  private value(node: Node, scope: Environment): Value {
    switch (node.type) {
      case "Known":
        return node.value as Value;
      case "Print": {
        const printed = this.value(node.operand, scope);
        return printed.type === "StringValue" ? printed : wrap(str(printed));
      }
      case "Round":
        return this.inherited({ type: "Program", body: node.body }, new Environment(scope));
      case "Each": {
        const members = this.value(node.operand, scope);
        if (typeof members.value === "string") return wrap(this.shield.characters(members.value));
        return members.type === "UndefinedValue" ? wrap([]) : members;
      }
      case "BinaryExpression":
        return this.binary(node, scope);
      case "FilterExpression":
        return this.filtered(node, scope);
      case "CallExpression":
        return node.callee.type === "MemberExpression" && !node.callee.computed
          ? this.method(node, scope)
          : this.inherited(node, scope);
      case "MemberExpression":
        return node.computed ? this.indexed(node, scope) : this.inherited(node, scope);
      case "TestExpression": {
        if (node.test.value !== "iterable") return this.inherited(node, scope);
        const { type, value } = this.value(node.operand, scope);
        return wrap(node.negate !== (type !== "NullValue" && typeof value !== "number" && typeof value !== "boolean"));
      }
      default:
        return this.inherited(node, scope);
    }
  }

  /** As JavaScript's data, without marks. */
  private plain({ type, value }: Value): unknown {
    if (typeof value === "string") return this.shield.unmark(value);
    if (Array.isArray(value)) return value.map((each) => this.plain(each));
    if (value instanceof Map) return new Map(Array.from(value, ([key, each]) => [key, this.plain(each)]));
    return type === "NullValue" ? null : value;
  }

  private binary(node: Node, scope: Environment): Value {
    const operator = node.operator.value;
    if (!["==", "!=", "in", "not in", "~"].includes(operator)) return this.inherited(node, scope);
    const [left, right] = [this.value(node.left, scope), this.value(node.right, scope)];
    if (operator === "~") return wrap(str(left) + str(right));
    const wanted = this.plain(left);
    const equal = (other: Value): boolean => isDeepStrictEqual(wanted, this.plain(other));
    if (operator === "==" || operator === "!=") return wrap(equal(right) === (operator === "=="));
    if (Array.isArray(right.value)) return wrap(right.value.some(equal) === (operator === "in"));
    const [needle, haystack] =
      typeof right.value === "string" ? [wrap(wanted), wrap(this.plain(right))] : [left, right];
    return this.inherited({ ...node, left: known(needle), right: known(haystack) }, scope);
  }

  private filtered(node: Node, scope: Environment): Value {
    const operand = this.value(node.operand, scope);
    const called = node.filter.type === "CallExpression";
    const name = (called ? node.filter.callee : node.filter).value;
    const args = called ? node.filter.args : [];
    if (name === "string") return wrap(str(operand));
    if (name === "trim") return this.stripped(str(operand), "strip", args, scope);
    if (name === "tojson") {
      const options = args.map((arg, index) =>
        arg.type === "KeywordArgumentExpression"
          ? [arg.key.value, this.plain(this.value(arg.value as Node, scope))]
          : [JSON_OPTIONS[index], this.plain(this.value(arg, scope))],
      );
      return wrap(dumps(operand, Object.fromEntries(options) as JsonOptions));
    }
    if (operand.type === "UndefinedValue" && (name === "length" || name === "items"))
      return wrap(name === "length" ? 0 : []);
    if (typeof operand.value === "string") {
      if (name === "length") return wrap(this.shield.characters(operand.value).length);
      if (name === "replace") {
        const filter = { ...node.filter, args: this.seeking(operand.value, args, scope) };
        return this.inherited({ ...node, operand: known(operand), filter }, scope);
      }
    }
    return this.inherited({ ...node, operand: known(operand) }, scope);
  }

  private method(node: Node, scope: Environment): Value {
    const name = node.callee.property.value as string;
    let [object, args] = [this.value(node.callee.object, scope), node.args];
    // In Python, a key that is named "items" does not hide the method.
    const builtIn = object.value instanceof Map && DICTIONARY_METHODS.has(name) && object.builtins?.get(name);
    if (builtIn) return this.inherited({ ...node, callee: known(builtIn) }, scope);
    if (typeof object.value === "string") {
      if (/^[lr]?strip$/.test(name)) return this.stripped(object.value, name, args, scope);
      if (name === "split" || name === "replace") args = this.seeking(object.value, args, scope);
      else if (name === "startswith" || name === "endswith") object = wrap(this.plain(object));
    }
    return this.inherited({ ...node, args, callee: { ...node.callee, object: known(object) } }, scope);
  }

  private stripped(text: string, method: string, [characters]: readonly Node[], scope: Environment): Value {
    const given = characters && (this.plain(this.value(characters, scope)) as string | null);
    return wrap(strip(text, method, given ?? undefined));
  }

  /** The arguments of a search in `text`, with the first spelt as a caller's text would have it. */
  private seeking(text: string, args: Node[], scope: Environment): Node[] {
    const [first, ...rest] = args;
    if (!first || first.type === "KeywordArgumentExpression") return args;
    const needle = this.value(first, scope);
    const marked = typeof needle.value === "string" && this.shield.markStarts(this.shield.unmark(needle.value));
    return [known(marked && text.includes(marked) ? wrap(marked) : needle), ...rest];
  }

  private indexed(node: Node, scope: Environment): Value {
    const object = this.value(node.object, scope);
    if (typeof object.value !== "string") return this.inherited({ ...node, object: known(object) }, scope);
    const picked = this.inherited({ ...node, object: known(wrap(this.shield.characters(object.value))) }, scope);
    return Array.isArray(picked.value) ? wrap(picked.value.map(str).join("")) : picked;
  }
}

export function compile(source: string): Compiled {
  // Python's Jinja reads every kind of line ending as "\n".
  const tokens = tokenize(source.replace(/\r\n?/g, "\n"), { lstrip_blocks: true, trim_blocks: true });
  const words = new Set(
    tokens.flatMap(({ type, value }) => (type === "Identifier" || type === "StringLiteral" ? value : [])),
  );
  const names = new Set(tokens.flatMap(({ type, value }) => (type === "Identifier" ? value : [])));
  const program = parse(tokens);
  program.body = (program.body as Node[]).map(prepare);
  return {
    words,
    reads: (name) => names.has(name),
    render(variables, shield) {
      const environment = new Environment();
      for (const [name, value] of Object.entries({ ...variables, ...GLOBALS })) environment.set(name, value);
      return new PythonInterpreter(environment, shield).run(program).value as string;
    },
  };
}

/** As a template's `tojson` writes it. */
export function jsonText(value: unknown): string {
  return dumps(wrap(value));
}
