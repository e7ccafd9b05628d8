import { primesFrom } from "../derived/primes.ts";
import { Refusal } from "../errors.ts";
import type { Declarations, Derivation, Distribution, GpuUse, Precision, StateExtent, View } from "../family-table.ts";
import { LAYOUT, LIMITS } from "../limits.ts";

/** A matrix or vector that the engine reads: `rows` by `columns` of the tensor in `view`. */
export interface Weight {
  /** A table stays on disk. Integers are no parameters. */
  readonly kind: "matrix" | "vector" | "table" | "integers";
  readonly view: View;
  /** Unless it is outside the layers. */
  readonly layer?: number | undefined;
  readonly rows: number;
  readonly columns: number;
  readonly precision: Precision;
  readonly random?: Distribution | undefined;
  readonly lookup?: boolean;
  readonly gpu?: GpuUse;
  /** Of synthetic integers. */
  readonly below?: number;
  /** Of a routed expert's matrix: 0 to 2 for gate, up and down. */
  readonly part?: number;
  /** Of integers that the launcher computes if the checkpoint lacks them. */
  readonly derivation?: Derivation;
  readonly inHead: boolean;
}

export interface ExpertLayer {
  /** Among all layers, dense ones too. */
  readonly layer: number;
  readonly count: number;
  readonly active: number;
  readonly inHead: boolean;
  /** Gate, up and down. Experts are made on demand, since a large model has some 100,000. */
  expert(index: number): Weight[];
}

export interface State {
  readonly extent: StateExtent;
  readonly entryValues: number;
  readonly entryTokens: number;
  readonly window: number;
}

/** As coli_bind_state sizes it. */
export function stateBytes(
  { extent, entryValues, entryTokens, window }: State,
  context: number,
  exact: boolean,
): number {
  const tokens = extent === "context" ? context : Math.min(context, window + LAYOUT.undoTokens + entryTokens - 1);
  const halves = !exact && (extent === "context" || extent === "window");
  return (extent === "sequence" ? 1 : Math.ceil(tokens / entryTokens)) * entryValues * (halves ? 2 : 4);
}

export function product(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total * number, 1);
}

/** Whether a draft head is declared too: never, if the checkpoint has it, or regardless. */
export type HeadChoice = "without" | "stored" | "assumed";

/** Everything that a family declares for one config. The planner counts it, and `synth` writes it. */
export class Inventory implements Declarations {
  readonly weights: Weight[] = [];
  readonly expertLayers: ExpertLayer[] = [];
  readonly states: State[] = [];
  readonly scratchRowBytes = new Map<string, number>();
  contextLimit: { readonly tokens: number; readonly reason: string } | undefined;
  layers = 0;
  storesHead = false;
  private inHead = false;
  private layer = 0;
  private chosenRoot = "";

  constructor(
    private readonly configPath: string,
    private readonly isStored: (tensor: string) => boolean,
    private readonly headChoice: HeadChoice = "without",
  ) {}

  require(condition: boolean, message: string): void {
    if (!condition) throw new Refusal(`${this.configPath}: ${message}.`);
  }

  hasTensor(name: string): boolean {
    return this.isStored(this.expand(name, this.layer));
  }

  limitContext(tokens: number, reason: string): void {
    if (!this.contextLimit || tokens < this.contextLimit.tokens) this.contextLimit = { tokens, reason };
  }

  root(candidates: readonly string[], tensor: string): void {
    this.chosenRoot = candidates.find((name) => this.isStored(`${name}.${tensor}`)) ?? (candidates[0] as string);
  }

  primeSum(start: number, skip: number, count: number): number {
    return primesFrom(start, skip, count).reduce((a, b) => a + b, 0);
  }

  eachLayer(count: number, body: (layer: number) => void): void {
    this.require(count <= LIMITS.layers, `the limit is ${LIMITS.layers} layers`);
    this.layers = count;
    for (this.layer = 0; this.layer < count; this.layer++) body(this.layer);
  }

  atLayer(number: number, body: (layer: number) => void): void {
    this.layer = number;
    body(number);
  }

  /** As coli_bind_head. */
  head(tensor: string, layer: number, width: number): boolean {
    this.storesHead = this.isStored(this.expand(tensor, layer));
    this.inHead = this.headChoice === "assumed" || (this.headChoice === "stored" && this.storesHead);
    if (!this.inHead) return false;
    this.state("recent", width, 1, LAYOUT.undoTokens);
    this.scratch("the head's states", 2 * 4 * width);
    return true;
  }

  matrix(wanted: Precision, view: View, extras: Pick<Weight, "random" | "lookup" | "gpu"> = {}): void {
    const precision = this.raised(wanted);
    this.weights.push({ ...this.locate(view, this.layer), kind: "matrix", precision, ...extras });
  }

  vector(view: View, random: Distribution): void {
    this.weights.push({ ...this.locate(view, this.layer), kind: "vector", precision: "as-stored", random });
  }

  experts(count: number, active: number, parts: (expert: number) => readonly View[]): void {
    this.require(count <= LIMITS.expertsPerLayer, `the limit is ${LIMITS.expertsPerLayer} experts a layer`);
    const { layer, inHead } = this;
    const precision = this.raised("any");
    const expert = (index: number): Weight[] =>
      parts(index).map((view, part) => ({
        ...this.locate(view, layer, index),
        kind: "matrix",
        precision,
        inHead,
        part,
      }));
    this.expertLayers.push({ layer, count, active, inHead, expert });
  }

  integers(view: View, below: number): void {
    this.weights.push({ ...this.locate(view, this.layer), kind: "integers", precision: "as-stored", below });
  }

  derived(view: View, derivation: Derivation): void {
    this.weights.push({ ...this.locate(view, this.layer), kind: "integers", precision: "as-stored", derivation });
  }

  table(parts: number, part: (index: number) => View): void {
    for (let index = 0; index < parts; index++) {
      const random = { mean: 0, spread: 1 };
      this.weights.push({
        ...this.locate(part(index), this.layer, index),
        kind: "table",
        precision: "as-stored",
        random,
      });
    }
  }

  state(extent: StateExtent, entryValues: number, entryTokens: number, window: number): void {
    this.states.push({ extent, entryValues, entryTokens, window });
  }

  scratch(name: string, rowBytes: number): void {
    this.scratchRowBytes.set(name, Math.max(rowBytes, this.scratchRowBytes.get(name) ?? 0));
  }

  /** The dense weights, then every expert's. */
  *everyWeight(): Generator<Weight> {
    yield* this.weights;
    for (const layer of this.expertLayers) {
      for (let index = 0; index < layer.count; index++) yield* layer.expert(index);
    }
  }

  private raised(precision: Precision): Precision {
    return this.inHead && precision === "any" ? "at-least-int8" : precision;
  }

  private locate(view: View, layer: number, expert = 0): Omit<Weight, "kind" | "precision"> {
    const name = this.expand(view.name, layer, expert);
    this.require(product(view.shape) > 0, `its sizes leave no values in tensor ${name}`);
    const isFilters = view.shape.length >= 4 && view.shape[0] !== 1;
    const columns = isFilters ? product(view.shape.slice(1)) : (view.shape.at(view.transposed ? -2 : -1) as number);
    return {
      view: { ...view, name },
      inHead: this.inHead,
      layer: view.name.includes("{layer}") ? layer : undefined,
      rows: view.rows?.[1] ?? product(view.shape) / columns,
      columns,
    };
  }

  private expand(name: string, layer: number, expert = 0): string {
    return name
      .replace("{root}", this.chosenRoot)
      .replaceAll("{layer}", String(layer))
      .replaceAll("{expert}", String(expert));
  }
}
