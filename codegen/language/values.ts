// Symbolic values: expressions over config fields that print as C and as TypeScript.
import { LIMITS } from "../../launcher/limits.ts";
import type { Operator, ReadOver, TermOver, ValueType } from "../model.ts";
import { Mistake } from "./mistake.ts";

export type Node = TermOver<{ readonly kind: "read"; readonly read: ReadOver<Node> }>;
export type IntLike = Int | number;
export type FloatLike = Float | IntLike;
export type BoolLike = Bool | boolean;

export abstract class Value {
  abstract readonly type: ValueType;
  constructor(readonly node: Node) {}

  /** The value, if it is known without a config. */
  get constant(): number | boolean | undefined {
    return this.node.kind === "constant" ? this.node.value : undefined;
  }

  /** JavaScript's own operators would compute once, at generation, on a meaningless number. */
  [Symbol.toPrimitive](): never {
    throw new Mistake("", "a config value is symbolic: use its methods, such as .times() or .gt(), not operators");
  }
}

function apply(type: ValueType, op: Operator, ...args: Value[]): Node {
  return { kind: "apply", type, op, args: args.map((arg) => arg.node) };
}

export class Bool extends Value {
  readonly type = "bool";

  static of(value: BoolLike): Bool {
    return value instanceof Bool ? value : new Bool({ kind: "constant", type: "bool", value });
  }

  not(): Bool {
    if (this.constant !== undefined) return Bool.of(!this.constant);
    const opposites: Partial<Record<Operator, Operator>> = { "==": "!=", "!=": "==" };
    const op = this.node.kind === "apply" && opposites[this.node.op];
    return new Bool(op && this.node.kind === "apply" ? { ...this.node, op } : apply("bool", "!", this));
  }

  and(other: BoolLike): Bool {
    return this.join("&&", Bool.of(other), true);
  }

  or(other: BoolLike): Bool {
    return this.join("||", Bool.of(other), false);
  }

  private join(op: "&&" | "||", other: Bool, neutral: boolean): Bool {
    if (this.constant === neutral || other.constant === !neutral) return other;
    if (other.constant === neutral || this.constant === !neutral) return this;
    return new Bool(apply("bool", op, this, other));
  }

  pick(yes: IntLike, no: IntLike): Int {
    const [a, b] = [Int.of(yes), Int.of(no)];
    if (this.constant !== undefined) return this.constant ? a : b;
    return new Int(apply("int", "?", this, a, b), Math.min(a.least, b.least), Math.max(a.most, b.most));
  }

  pickBool(yes: BoolLike, no: BoolLike): Bool {
    const [a, b] = [Bool.of(yes), Bool.of(no)];
    if (this.constant !== undefined) return this.constant ? a : b;
    if (a.constant !== undefined || b.constant !== undefined) return this.and(a).or(this.not().and(b));
    return new Bool(apply("bool", "?", this, a, b));
  }

  pickFloat(yes: FloatLike, no: FloatLike): Float {
    const [a, b] = [Float.of(yes), Float.of(no)];
    if (this.constant !== undefined) return this.constant ? a : b;
    return new Float(apply("float", "?", this, a, b));
  }
}

/**
 * A whole number with known bounds. An expression that could pass 2^53 or divide by zero is refused at generation,
 * so C's int64 and JavaScript's doubles agree on every config that loads.
 */
export class Int extends Value {
  readonly type = "int";
  private factors: readonly [Int, Int] | undefined;

  constructor(
    node: Node,
    readonly least: number,
    readonly most: number,
  ) {
    super(least === most && node.kind === "apply" ? { kind: "constant", type: "int", value: least } : node);
    if (!Number.isSafeInteger(least) || !Number.isSafeInteger(most)) {
      throw new Mistake("", "a size is not a whole number or could pass 2^53; bound its fields with .atMost()");
    }
  }

  static of(value: IntLike): Int {
    return value instanceof Int ? value : new Int({ kind: "constant", type: "int", value }, value, value);
  }

  /** Bounds of an operation that is monotonic in each argument lie at the corners. */
  private combine(op: Operator, other: Int, compute: (a: number, b: number) => number): Int {
    const corners = [this.least, this.most].flatMap((a) => [compute(a, other.least), compute(a, other.most)]);
    return new Int(apply("int", op, this, other), Math.min(...corners), Math.max(...corners));
  }

  plus(other: IntLike): Int {
    if (this.constant === 0) return Int.of(other);
    return Int.of(other).constant === 0 ? this : this.combine("+", Int.of(other), (a, b) => a + b);
  }

  minus(other: IntLike): Int {
    return Int.of(other).constant === 0 ? this : this.combine("-", Int.of(other), (a, b) => a - b);
  }

  times(other: IntLike): Int {
    if (this.constant === 1) return Int.of(other);
    if (Int.of(other).constant === 1) return this;
    const product = this.combine("*", Int.of(other), (a, b) => a * b);
    product.factors = [this, Int.of(other)];
    return product;
  }

  /** This product without one of its factors, which keeps `heads * dim / heads` out of generated code. */
  private without(factor: Int): Int | undefined {
    if (!this.factors || factor.least < 1) return undefined;
    const [a, b] = this.factors;
    const same = (value: Int): boolean =>
      value === factor || (value.constant !== undefined && value.constant === factor.constant);
    return same(a) ? b : same(b) ? a : a.without(factor)?.times(b);
  }

  /** Rounds toward zero. */
  over(other: IntLike): Int {
    const cancelled = this.without(Int.of(other));
    if (cancelled) return cancelled;
    return Int.of(other).constant === 1 ? this : this.combine("/", divisor(other), (a, b) => Math.trunc(a / b));
  }

  mod(other: IntLike): Int {
    const by = divisor(other);
    if (typeof this.constant === "number" && typeof by.constant === "number")
      return Int.of(this.constant % by.constant);
    return new Int(apply("int", "%", this, by), this.least < 0 ? 1 - by.most : 0, by.most - 1);
  }

  roundedUpTo(multiple: IntLike): Int {
    return this.plus(Int.of(multiple).minus(1)).over(multiple).times(multiple);
  }

  min(other: IntLike): Int {
    return this.combine("min", Int.of(other), Math.min);
  }

  max(other: IntLike): Int {
    return this.combine("max", Int.of(other), Math.max);
  }

  eq(other: IntLike): Bool {
    const that = Int.of(other);
    if (this.most < that.least || this.least > that.most) return Bool.of(false);
    const same = this === that || (this.constant !== undefined && this.constant === that.constant);
    return same ? Bool.of(true) : new Bool(apply("bool", "==", this, that));
  }

  lt(other: IntLike): Bool {
    const that = Int.of(other);
    return this.compare("<", that, this.most < that.least, this.least >= that.most);
  }

  le(other: IntLike): Bool {
    const that = Int.of(other);
    return this.compare("<=", that, this === that || this.most <= that.least, this.least > that.most);
  }

  gt(other: IntLike): Bool {
    const that = Int.of(other);
    return this.compare(">", that, this.least > that.most, this.most <= that.least);
  }

  ge(other: IntLike): Bool {
    const that = Int.of(other);
    return this.compare(">=", that, this.least >= that.most, this.most < that.least);
  }

  private compare(op: Operator, other: Int, always: boolean, never: boolean): Bool {
    return always || never ? Bool.of(always) : new Bool(apply("bool", op, this, other));
  }

  isMultipleOf(other: IntLike): Bool {
    return this.mod(other).eq(0);
  }
}

function divisor(value: IntLike): Int {
  if (Int.of(value).least < 1) throw new Mistake("", "a divisor could be zero; use .max(1)");
  return Int.of(value);
}

export class Float extends Value {
  readonly type = "float";

  static of(value: FloatLike): Float {
    if (value instanceof Float) return value;
    const constant = value instanceof Int ? value.constant : value;
    if (constant === undefined) return new Float(apply("float", "float", value as Int));
    if (!Number.isFinite(constant)) throw new Mistake("", `${String(constant)} is not a finite number`);
    return new Float({ kind: "constant", type: "float", value: constant });
  }

  private combine(op: Operator, other: FloatLike, compute: (a: number, b: number) => number): Float {
    const that = Float.of(other);
    if (typeof this.constant === "number" && typeof that.constant === "number") {
      return Float.of(compute(this.constant, that.constant));
    }
    return new Float(apply("float", op, this, that));
  }

  plus(other: FloatLike): Float {
    return this.combine("+", other, (a, b) => a + b);
  }

  times(other: FloatLike): Float {
    return this.combine("*", other, (a, b) => a * b);
  }

  over(other: FloatLike): Float {
    return this.combine("/", other, (a, b) => a / b);
  }

  pow(exponent: FloatLike): Float {
    return this.combine("pow", exponent, (a, b) => a ** b);
  }

  log(): Float {
    return typeof this.constant === "number"
      ? Float.of(Math.log(this.constant))
      : new Float(apply("float", "log", this));
  }

  /** Rounds toward zero, and holds the result within these bounds. */
  toInt(least: number, most: number): Int {
    return new Int(apply("int", "int", this, Int.of(least), Int.of(most)), least, most);
  }

  gt(other: FloatLike): Bool {
    const that = Float.of(other);
    if (this.constant !== undefined && that.constant !== undefined) return Bool.of(this.constant > that.constant);
    return new Bool(apply("bool", ">", this, that));
  }
}

/** The number of the current layer, from 0. Options inside a decoder's layers may depend on it. */
export const layer = new Int({ kind: "index", name: "layer" }, 0, LIMITS.layers - 1);

/** The number of the current expert, or part of a table, in their views. */
export const expert = new Int({ kind: "index", name: "expert" }, 0, LIMITS.expertsPerLayer - 1);

/** The sum of `count` consecutive primes from `start` up, after the first `skip`. For shapes, not for config fields. */
export function primeSum(start: Int, skip: Int, count: Int): Int {
  if (start.most > 2 ** 31 || skip.plus(count).most > 2 ** 16) {
    throw new Mistake("", "primes start below 2^31 and number at most 65536; bound their fields with .atMost()");
  }
  return new Int(apply("int", "primes", start, skip, count), 0, count.most * 2 ** 32);
}
