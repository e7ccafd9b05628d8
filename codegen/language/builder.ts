import type { Derivation, Precision, StateExtent } from "../../launcher/family-table.ts";
import type { BufferType, Declaration, Distribution, Member, Term, View } from "../model.ts";
import type { Handle, Matrix, Rows } from "./kernel.ts";
import { Mistake } from "./mistake.ts";
import { Recorder } from "./recorder.ts";
import { type Renaming, renamed } from "./renaming.ts";
import { Bool, type BoolLike, Float, type FloatLike, Int, type IntLike } from "./values.ts";

/** A tensor's name under the current module, and its shape. `rows` picks some of its rows, under a label. */
export interface Tensor {
  readonly name: string;
  /** Rows run along the last dimension. With four dimensions or more, they are a convolution's filters. */
  readonly shape: readonly IntLike[];
  readonly rows?: {
    readonly label?: string;
    readonly first: IntLike;
    readonly count: IntLike;
    readonly step?: IntLike;
  };
  /** The checkpoint has the last two dimensions swapped. `rows` must then lie in one matrix. */
  readonly transposed?: boolean;
}

/** What synthetic checkpoints hold. A matrix's default keeps a unit input at unit size. */
export interface Random {
  readonly mean?: FloatLike;
  readonly spread: FloatLike;
}

const ELEMENT_BYTES: Record<BufferType, number> = { float: 4, int32: 4, byte: 1, route: 8 };

/** What a block is handed. To the steps that a Recorder knows, it adds tensors, state and scratch. */
export class Builder extends Recorder {
  private renaming: { rules: Renaming; applies: Bool } | undefined;

  /** Whether the checkpoint has the tensor. Without the weights at hand, as in a plan, it has not. */
  hasTensor(name: string): Bool {
    const tensor = this.path(name);
    const member = this.members.named(this.scope, "flag", tensor, "present");
    this.current.push({ kind: "flag", member, tensor });
    return new Bool({ kind: "flag", member });
  }

  /** Whether the engine drafts with a head. Only calls may depend on it ahead of `headPass`. */
  headFlag(): Bool {
    return new Bool({ kind: "flag", member: this.headMember() });
  }

  /**
   * Declares a draft head, after all else. `body` is its pass, which reads `width` values of each token's state. Its
   * matrices stay at int8 or better. A checkpoint has it if it has `tensor`, in which {layer} is `layer`.
   */
  headPass({ tensor, layer, width }: { tensor: string; layer: Int; width: Int }, body: () => void): void {
    const sizes = { layer: this.int(layer), width: this.int(width) };
    this.current.push({ kind: "head", member: this.headMember(), tensor: this.path(tensor, ["{layer}"]), ...sizes });
    this.draftPass(this.headFlag(), body);
  }

  /** From now on, matrices, vectors, integers and experts are looked for under their other names in such a container. */
  allowRenaming(rules: Renaming): void {
    this.renaming = { rules, applies: this.hasTensor(rules.when) };
  }

  /** Tensors that may be there without being read; `*` is any text. With `layers`, {layer} is each of those. */
  unused(pattern: string, layers?: { first: IntLike; count: IntLike }): void {
    const range = layers && { layers: { first: this.int(layers.first), count: this.int(layers.count) } };
    this.current.push({ kind: "unused", pattern: this.path(pattern, layers ? ["*", "{layer}"] : ["*"]), ...range });
  }

  /** Answers the module name "{root}", which stands for the first candidate that holds `tensor`. */
  root(candidates: readonly string[], tensor: string): string {
    this.current.push({
      kind: "root",
      candidates: candidates.map((name) => this.path(name)),
      tensor: this.path(tensor),
    });
    return "{root}";
  }

  matrix(tensor: Tensor, options: { precision?: Precision; random?: Random; lookup?: Bool } = {}): Matrix {
    const view = this.view(tensor);
    const member = this.members.named(this.scope, "matrix", view.name, tensor.rows?.label);
    const random = options.random && { random: this.distribution(options.random) };
    this.declare((locate) => ({
      kind: "matrix",
      member,
      view: locate(tensor),
      precision: options.precision ?? "any",
      ...random,
      ...(options.lookup && { lookup: this.lower(options.lookup) }),
    }));
    const product = (sizes: readonly IntLike[]): Int => sizes.reduce<Int>((all, size) => all.times(size), Int.of(1));
    const cut = tensor.shape.length >= 4 ? 1 : -1;
    const rows = Int.of(tensor.rows?.count ?? product(tensor.shape.slice(0, cut)));
    return { member, rows, columns: product(tensor.shape.slice(cut)) };
  }

  /** A small tensor, held as float32. */
  vector(tensor: Tensor, random: Random): Handle<"vector"> {
    const view = this.view(tensor);
    const member = this.members.named(this.scope, "vector", view.name, tensor.rows?.label);
    this.declare((locate) => ({ kind: "vector", member, view: locate(tensor), random: this.distribution(random) }));
    return { member };
  }

  /** Unless the condition holds the tensor is not read, and kernels get NULL. */
  vectorIf(condition: BoolLike, tensor: Tensor, random: Random): Handle<"vector"> | undefined {
    let handle: Handle<"vector"> | undefined;
    this.when(condition, () => {
      handle = this.vector(tensor, random);
    });
    return handle;
  }

  /** Routed experts, which live in the expert store. A token goes through `active` of them. */
  experts(count: IntLike, active: IntLike, [gate, up, down]: readonly [Tensor, Tensor, Tensor]): Handle<"experts"> {
    const member = this.members.named(this.scope, "experts", this.path("experts"));
    this.declare((locate) => {
      const parts = [locate(gate, true), locate(up, true), locate(down, true)] as const;
      return { kind: "experts", member, count: this.int(count), active: this.int(active), parts };
    });
    return { member };
  }

  /** An integer tensor, held as int64. Synthetic ones are random, from 0 to under `below`. */
  integers(tensor: Tensor, below: IntLike): Handle<"integers"> {
    const view = this.view(tensor);
    const member = this.members.named(this.scope, "integers", view.name);
    this.declare((locate) => ({ kind: "integers", member, view: locate(tensor), below: this.int(below) }));
    return { member };
  }

  /** An integer tensor that the launcher computes by a rule, unless the checkpoint has it. */
  derived(tensor: Tensor, rule: Derivation["rule"], args: readonly IntLike[]): Handle<"integers"> {
    const view = this.view(tensor);
    const member = this.members.named(this.scope, "integers", view.name);
    this.current.push({ kind: "derived", member, view, rule, args: args.map((arg) => this.int(arg)) });
    return { member };
  }

  /** Rows that stay on disk and are read one by one: `parts` tensors, end to end, numbered by {expert}. */
  table(parts: IntLike, part: Tensor): Handle<"table"> {
    const view = this.view(part, true);
    const member = this.members.named(this.scope, "table", view.name.replace(/\.?\w*\{expert\}/, ""));
    this.current.push({ kind: "table", member, parts: this.int(parts), view });
    return { member };
  }

  /** State that grows with the context: `values` for every `tokens` tokens. Any number of tokens can be undone. */
  tokenState(name: string, entry: { values: IntLike; tokens: IntLike }): Handle<"state"> {
    return this.state(name, "context", entry);
  }

  /** The same entries in a ring, for the last `window` tokens. Spare entries let a few tokens be undone. */
  windowState(name: string, entry: { values: IntLike; tokens: IntLike; window: IntLike }): Handle<"state"> {
    return this.state(name, "window", entry);
  }

  /** A ring of the last `window` rows of `rows`, in float32, as kernels/recurrent/history.h reads it. */
  history(name: string, rows: Rows, window: IntLike): Handle<"state"> {
    return this.state(name, "history", { values: rows.width, tokens: 1, window });
  }

  /** Float32 values that every token rewrites. Only a snapshot can undo that. */
  sequenceState(name: string, values: IntLike): Handle<"state"> {
    return this.state(name, "sequence", { values, tokens: 1 });
  }

  /** What another layer declared under the same name. That layer must exist, and must have declared it. */
  ofLayer<H extends Handle<Member["type"]>>(owner: Int, handle: H): H {
    return { ...handle, member: { ...handle.member, owner: this.int(owner) } };
  }

  /** `width` floats for each row of a chunk. */
  scratch(name: string, width: IntLike): Rows {
    return this.scratchOf("float", name, width);
  }

  scratchOf<Type extends BufferType>(type: Type, name: string, width: IntLike): Rows<Type> {
    const member = this.members.buffer(type, name, this.scope === "model");
    const rowBytes = this.int(Int.of(width).times(ELEMENT_BYTES[type]));
    this.current.push({ kind: "scratch", member, width: this.int(width), rowBytes });
    return { member, width: Int.of(width) };
  }

  private headMember(): Member {
    return this.members.named("model", "flag", "draft_head");
  }

  private state(
    name: string,
    extent: StateExtent,
    entry: { values: IntLike; tokens: IntLike; window?: IntLike },
  ): Handle<"state"> {
    if (Int.of(entry.tokens).least < 1) throw new Mistake(name, "an entry of state needs at least one token");
    const member = this.members.named(this.scope, "state", this.path(name));
    const sizes = {
      values: this.int(entry.values),
      tokens: this.int(entry.tokens),
      window: this.int(entry.window ?? 0),
    };
    this.current.push({ kind: "state", member, extent, ...sizes });
    return { member };
  }

  private declare(step: (locate: (tensor: Tensor, perExpert?: boolean) => View) => Declaration): void {
    const published = step((tensor, perExpert) => this.view(tensor, perExpert));
    if (!this.renaming) {
      this.current.push(published);
      return;
    }
    const { rules, applies } = this.renaming;
    const other = step((tensor, perExpert) => {
      const moved = renamed(rules, { ...tensor, name: this.view(tensor, perExpert).name });
      return { ...this.view({ ...moved, name: tensor.name }, perExpert), name: moved.name };
    });
    this.current.push({ kind: "branch", condition: this.lower(applies), yes: [other], no: [published] });
  }

  private view({ name, shape, rows, transposed }: Tensor, perExpert = false): View {
    const int = (value: IntLike): Term => this.int(value, perExpert);
    const picked = rows && { rows: { first: int(rows.first), count: int(rows.count), step: int(rows.step ?? 1) } };
    const view = { name: this.path(name, perExpert ? ["{expert}"] : []), shape: shape.map(int), ...picked };
    if (!transposed) return view;
    if (shape.length < 2) throw new Mistake(name, "only a matrix can be transposed");
    return { ...view, shape: [...view.shape.slice(0, -2), ...view.shape.slice(-2).reverse()], transposed };
  }

  private distribution({ mean = 0, spread }: Random): Distribution {
    return { mean: this.lower(Float.of(mean)), spread: this.lower(Float.of(spread)) };
  }
}
