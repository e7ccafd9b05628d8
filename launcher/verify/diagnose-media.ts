// Tells the faults of a processor and of a tower from those of the decoder.
import { cells, type Placed } from "../media/media.ts";
import { type Activations, RUN } from "./activations.ts";
import type { OracleCase } from "./cases.ts";
import { AGREEMENT, errorOfSum, rootMeanSquare } from "./compare.ts";
import type { Diagnosis } from "./diagnose.ts";

const fileOf = ({ expected }: OracleCase, index: number): string => expected.media?.[index]?.file as string;

function faultOf({ values, grid }: Placed, sums: Float32Array): string | undefined {
  if (Math.ceil(values.length / RUN) !== sums.length) return "it makes another number of values than the reference";
  const limit = AGREEMENT * (rootMeanSquare(values) || 1);
  const run = sums.findIndex((sum, at) => !(errorOfSum(values.subarray(at * RUN, (at + 1) * RUN), sum) <= limit));
  if (run >= 0) return `its values differ from about row ${Math.floor((run * RUN * cells(grid)) / values.length)}`;
}

export function wrongProcessor(
  oracle: OracleCase,
  media: readonly Placed[],
  activations: Activations,
): Diagnosis | undefined {
  for (const [index, item] of media.entries()) {
    const [sums, file] = [activations.processed(index), fileOf(oracle, index)];
    const fault = sums && faultOf(item, sums);
    if (fault)
      return {
        diagnosis: `First wrong: the ${item.modality} processor, on ${file}: ${fault}.`,
        divergence: { point: "processor", file },
      };
  }
}

/** The item whose rows stand in for the embedding at `position`. */
export function itemAt(
  oracle: OracleCase,
  media: readonly Placed[],
  position: number,
): (Placed & { file: string }) | undefined {
  const index = media.findIndex((item) => position >= item.position && position < item.position + cells(item.layout));
  return media[index] && { ...media[index], file: fileOf(oracle, index) };
}
