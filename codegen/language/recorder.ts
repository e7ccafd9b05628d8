import { type Action, type Declaration, leaves, type Member, type Outline, type Step, type Term } from "../model.ts";
import { type Config, configOnly, dependsOn } from "./config.ts";
import { type Arguments, type Kernel, lowerArguments } from "./kernel.ts";
import { Members } from "./members.ts";
import { Mistake, under } from "./mistake.ts";
import { Bool, type BoolLike, Int, type IntLike, type Value } from "./values.ts";

const TENSOR_NAME = /^(\w|\.|-|\*|\{root\}|\{layer\}|\{expert\}){1,300}$/;

/** Records a model's steps in order, and keeps track of where they lie: in which loop, branch and module. */
export class Recorder {
  readonly steps: Step[] = [];
  /** The blocks that took part. */
  readonly blocks = new Set<string>();
  /** How they nest. */
  readonly outline: Outline[] = [];
  protected current = this.steps;
  private inside = this.outline;
  private module: readonly string[] = [];
  private prologue: Step[] | undefined; // set inside the loop over layers
  protected readonly members = new Members();
  private readonly shared = new Map<string, unknown>();
  private afterBlock: ((name: string) => void) | undefined;

  constructor(private readonly config: Config) {}

  /** `at` is the block's module, if it has one. */
  inBlock<T>({ name, chooses }: { name: string; chooses?: boolean }, at: string | undefined, body: () => T): T {
    const inner: Outline[] = [];
    this.blocks.add(name);
    this.inside.push({ kind: "block", name, at, inner });
    if (chooses) return this.outlining(inner, body);
    const after = this.afterBlock;
    const result = this.afterEachBlock(undefined, () => this.outlining(inner, body));
    after?.(name);
    return result;
  }

  /** Runs `after` behind each outermost block of `body` that does more than choose, inside its branch. */
  afterEachBlock<T>(after: ((name: string) => void) | undefined, body: () => T): T {
    const outer = this.afterBlock;
    this.afterBlock = after;
    const result = body();
    this.afterBlock = outer;
    return result;
  }

  /** Tensor names in `body` lie under this module; an empty name changes nothing. */
  within<T>(name: string, body: () => T): T {
    const outer = this.module;
    this.module = name ? [...outer, name] : outer;
    const result = body();
    this.module = outer;
    return result;
  }

  eachLayer(count: IntLike, body: () => void): void {
    const total = this.int(count);
    const inner: Outline[] = [];
    this.inside.push({ kind: "layers", count: total, inner });
    this.current.push({ kind: "layers", count: total, body: this.outlining(inner, () => this.recordLayer(body)) });
  }

  /** One more layer, in which `layer` is `number`. */
  atLayer(number: Int, body: () => void): void {
    const range = { first: this.int(number), count: this.int(number.plus(1)) };
    this.current.push({ kind: "layers", ...range, body: this.recordLayer(body) });
  }

  /** A choice that the config makes at load time, perhaps for each layer. */
  when(condition: BoolLike, yes: () => void, no: () => void = () => {}): void {
    const test = Bool.of(condition);
    if (test.constant !== undefined) {
      (test.constant ? yes : no)();
      return;
    }
    const branch = { kind: "branch", condition: this.lower(test), yes: [] as Outline[], no: [] as Outline[] } as const;
    this.inside.push(branch);
    const arm = (inner: Outline[], body: () => void): Step[] => this.outlining(inner, () => this.record(body));
    this.current.push({ ...branch, yes: arm(branch.yes, yes), no: arm(branch.no, no) });
  }

  /** Runs `body` once for all layers, ahead of them. Calls with equal `inputs` share its result. */
  beforeLayers<T>(name: string, inputs: readonly Value[], body: () => T): T {
    const key = JSON.stringify([name, inputs.map((input) => configOnly(this.lower(input)))]);
    if (!this.shared.has(key)) {
      const { current, prologue } = this;
      [this.current, this.prologue] = [prologue ?? current, undefined];
      this.shared.set(key, body());
      [this.current, this.prologue] = [current, prologue];
    }
    return this.shared.get(key) as T;
  }

  /** Scratch that `body` takes is free for other blocks after it. */
  releasing(body: () => void): void {
    this.members.releasing(body);
  }

  /** Runs `body`, after `prelude` if `body` turns out to keep no state in the session. */
  ifStateless(prelude: () => void, body: () => void): void {
    const steps = this.record(body);
    if (!leaves<Declaration | Action>(steps).some(({ kind }) => kind === "state")) prelude();
    this.current.push(...steps);
  }

  /** Refuses a config unless the condition holds. Values in the message are spelt as their config keys. */
  require(condition: Bool, ...message: (string | Value)[]): void {
    if (condition.constant === true) return;
    if (condition.constant === false) throw new Mistake("", this.spell(message));
    this.current.push({ kind: "require", condition: this.lower(condition), message: this.spell(message) });
  }

  /** Refuses a context of more than `tokens`, and lowers the default to that. */
  limitContext(tokens: IntLike, ...reason: (string | Value)[]): void {
    this.current.push({ kind: "context-limit", tokens: this.int(tokens), reason: this.spell(reason) });
  }

  /** A comment over the calls that follow. */
  note(text: string): void {
    this.current.push({ kind: "note", text });
  }

  call<K extends Kernel>(kernel: K, values: Arguments<K["parameters"]>): void {
    const named = under(kernel.name, () => lowerArguments(kernel.parameters, values, (value) => this.lower(value)));
    this.current.push({ kind: "call", kernel: kernel.name, header: kernel.header, args: named.map(([, arg]) => arg) });
  }

  protected get scope(): Exclude<Member["scope"], "scratch"> {
    return this.prologue ? "layer" : "model";
  }

  /** A branch whose calls are a pass of their own, so it shares no result with the layers before it. */
  protected draftPass(condition: Bool, body: () => void): void {
    this.shared.clear();
    this.when(condition, body);
    const branch = this.current.pop() as Step & { kind: "branch" };
    if (leaves<Declaration | Action>(branch.yes).some((step) => step.kind === "state" && step.extent === "sequence"))
      throw new Mistake("", "a draft head can't keep recurrent state, as its guesses must be undone");
    this.current.push({ ...branch, drafts: true });
  }

  private recordLayer(body: () => void): Step[] {
    if (this.prologue) throw new Mistake("", "layers can't be nested");
    this.prologue = this.current;
    const steps = this.record(body);
    this.prologue = undefined;
    return steps;
  }

  private outlining<T>(inner: Outline[], body: () => T): T {
    const outer = this.inside;
    this.inside = inner;
    const result = body();
    this.inside = outer;
    return result;
  }

  private record(body: () => void): Step[] {
    const outer = this.current;
    const steps: Step[] = [];
    this.current = steps;
    body();
    this.current = outer;
    return steps;
  }

  protected lower(value: Value, perExpert = false): Term {
    const term = this.config.lower(value.node);
    if (!this.prologue && dependsOn(term, "layer")) throw new Mistake("", "`layer` is used outside the layers");
    if (!perExpert && dependsOn(term, "expert")) throw new Mistake("", "`expert` is used outside an expert's tensors");
    return term;
  }

  protected int(value: IntLike, perExpert = false): Term {
    return this.lower(Int.of(value), perExpert);
  }

  protected path(name: string, allowed: readonly string[] = []): string {
    const path = [...this.module, name].filter(Boolean).join(".");
    const stray = ["*", "{expert}", ...(this.prologue ? [] : ["{layer}"])].some(
      (part) => !allowed.includes(part) && path.includes(part),
    );
    if (stray || !TENSOR_NAME.test(path))
      throw new Mistake("", `${JSON.stringify(path)} is not a valid tensor name here`);
    return path;
  }

  private spell(message: readonly (string | Value)[]): string {
    return message.map((part) => (typeof part === "string" ? part : this.config.describe(this.lower(part)))).join(" ");
  }
}
