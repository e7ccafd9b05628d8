// Measures an engine's activations against the recorded ones, at each point of the forward pass.
import type { EngineClient, Trace } from "../engine/client.ts";
import { type Activations, type Recorded, weightedSum } from "./activations.ts";
import type { CasePrompt } from "./prompt.ts";

/** Of a row's size. Float32 rounding stays well under it, and an error that moves a logit by 0.001 is over it. */
export const AGREEMENT = 1e-4;

/** Sizes and errors are root mean squares over a row. */
export interface Comparison extends Pick<Trace, "layer" | "point" | "side" | "block"> {
  /** The case has this point, at this width. */
  recorded: boolean;
  /** The first that disagrees. */
  position?: number;
  /** The largest; infinite if a value is not a number. */
  error: number;
  relative_error: number;
}

export function rootMeanSquare(values: Float32Array): number {
  return Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);
}

/** An estimate, where only a sum was recorded. It is lowered, so that a sum's chance excess is not reported. */
export function errorOfSum(row: Float32Array, sum: number): number {
  return Math.abs(weightedSum(row) - sum) / Math.sqrt(row.length / 2) / 3;
}

function errorAt(position: number, row: Float32Array, { rows, sums }: Recorded, whole: readonly number[]): number {
  const index = whole.indexOf(position);
  if (index < 0) return errorOfSum(row, sums[position] as number);
  return rootMeanSquare(row.map((value, column) => value - (rows[index * row.length + column] as number)));
}

function measure(into: Comparison, trace: Trace, recorded: Recorded, whole: readonly number[]): void {
  const { values, width } = trace;
  const size = rootMeanSquare(recorded.rows) || 1;
  for (let row = 0; row * width < values.length; row++) {
    const error = errorAt(trace.position + row, values.subarray(row * width, (row + 1) * width), recorded, whole);
    into.error = Math.max(into.error, Number.isNaN(error) ? Infinity : error);
    into.relative_error = into.error / size;
    if (into.relative_error > AGREEMENT) into.position ??= trace.position + row;
  }
}

/** Reads the prompt again, and answers its points in the order of the pass. */
export async function compareActivations(
  engine: EngineClient,
  given: CasePrompt,
  activations: Activations,
): Promise<Comparison[]> {
  const points = new Map<string, Comparison>();
  const onTrace = (trace: Trace): void => {
    const { layer, point, side, block } = trace;
    const name = point === "embedding" || point === "final" ? `${point}.${side}` : `${layer}.${point}.${side}`;
    const recorded = activations.at(name);
    const fits = recorded?.rows.length === trace.width * activations.positions.length;
    const comparison = points.get(name) ?? { layer, point, side, block, recorded: fits, error: 0, relative_error: 0 };
    points.set(name, comparison);
    if (fits) measure(comparison, trace, recorded, activations.positions);
  };
  await engine.generate({ ...given, maxTokens: 0, onTrace }).catch((error) => {
    // Logits that aren't finite are refused after the pass has shown everything.
    if (!points.has("final.output")) throw error;
  });
  return [...points.values()];
}
