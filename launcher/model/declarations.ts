import { Refusal } from "../errors.ts";
import type { Declarations, Distribution, Precision, View } from "../family-table.ts";
import { LIMITS } from "../limits.ts";

/** A matrix or vector that the engine reads: `rows` by `columns` of the tensor in `view`. */
export interface Weight {
  readonly kind: "matrix" | "vector";
  readonly view: View;
  readonly rows: number;
  readonly columns: number;
  readonly precision: Precision;
  readonly random?: Distribution | undefined;
}

export interface ExpertLayer {
  readonly count: number;
  readonly active: number;
  /** Gate, up and down. Experts are made on demand, since a large model has some 100,000. */
  expert(index: number): Weight[];
}

export interface State {
  readonly entryValues: number;
  readonly entryTokens: number;
}

export function product(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total * number, 1);
}

/** Everything that a family declares for one config. The planner counts it, and `synth` writes it. */
export class Inventory implements Declarations {
  readonly weights: Weight[] = [];
  readonly expertLayers: ExpertLayer[] = [];
  readonly states: State[] = [];
  readonly scratchRowBytes = new Map<string, number>();
  private layer = 0;

  constructor(
    private readonly configPath: string,
    private readonly isStored: (tensor: string) => boolean,
  ) {}

  require(condition: boolean, message: string): void {
    if (!condition) throw new Refusal(`${this.configPath}: ${message}.`);
  }

  hasTensor(name: string): boolean {
    return this.isStored(expand(name, this.layer));
  }

  eachLayer(count: number, body: (layer: number) => void): void {
    this.require(count <= LIMITS.layers, `the limit is ${LIMITS.layers} layers`);
    for (this.layer = 0; this.layer < count; this.layer++) body(this.layer);
  }

  matrix(precision: Precision, view: View, random?: Distribution): void {
    this.weights.push({ ...this.locate(view, this.layer), kind: "matrix", precision, random });
  }

  vector(view: View, random: Distribution): void {
    this.weights.push({ ...this.locate(view, this.layer), kind: "vector", precision: "as-stored", random });
  }

  experts(count: number, active: number, parts: (expert: number) => readonly View[]): void {
    this.require(count <= LIMITS.expertsPerLayer, `the limit is ${LIMITS.expertsPerLayer} experts a layer`);
    const { layer } = this;
    const expert = (index: number): Weight[] =>
      parts(index).map((view) => ({ ...this.locate(view, layer, index), kind: "matrix", precision: "any" }));
    this.expertLayers.push({ count, active, expert });
  }

  tokenState(entryValues: number, entryTokens: number): void {
    this.states.push({ entryValues, entryTokens });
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

  private locate(view: View, layer: number, expert = 0): Pick<Weight, "view" | "rows" | "columns"> {
    const name = expand(view.name, layer, expert);
    this.require(product(view.shape) > 0, `its sizes leave no values in tensor ${name}`);
    return {
      view: { ...view, name },
      rows: view.rows?.[1] ?? product(view.shape.slice(0, -1)),
      columns: view.shape.at(-1) as number,
    };
  }
}

function expand(name: string, layer: number, expert = 0): string {
  return name.replaceAll("{layer}", String(layer)).replaceAll("{expert}", String(expert));
}
