// A case's recorded activations, as tools/oracle/activations.py writes them: float32 tensors in the safetensors format.
import { readFileSync } from "node:fs";
import { z } from "zod";

/** Not *.safetensors, which loaders would take for a shard of the weights. */
export const ACTIVATIONS = "expected.activations";

/** What a tower reads is summed in runs of this many values. */
export const RUN = 256;

export interface Recorded {
  /** [positions][width] */
  readonly rows: Float32Array;
  /** `weightedSum` of the row at every position of the prompt. */
  readonly sums: Float32Array;
}

export interface Activations {
  /** Those that have whole rows. */
  readonly positions: readonly number[];
  /** By names such as embedding.output, 2.mixer.input and final.output. */
  at(name: string): Recorded | undefined;
  /** `weightedSum` of each run of what the processor made of the case's file. */
  processed(file: number): Float32Array | undefined;
}

const offset = z.number().int().min(0);
const headerSchema = z.record(
  z.string(),
  z.object({ dtype: z.literal("F32"), data_offsets: z.tuple([offset, offset]) }),
);

/** The weights have no pattern that an error could share, and a mean square of 1/2. */
export function weightedSum(row: Float32Array): number {
  return row.reduce((sum, value, index) => sum + value * Math.cos(index * index), 0);
}

function readTensors(path: string): Map<string, Float32Array> {
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString("utf8", 8, start));
  return new Map(
    Object.entries(headerSchema.parse(header)).map(
      ([
        name,
        {
          data_offsets: [from, to],
        },
      ]) => {
        if (start + to > file.length) throw new RangeError(name);
        return [name, new Float32Array(new Uint8Array(file.subarray(start + from, start + to)).buffer)];
      },
    ),
  );
}

/** Nothing, if the file is damaged or is for another prompt. */
export function readActivations(path: string, prompt: readonly number[]): Activations | undefined {
  let tensors: Map<string, Float32Array>;
  try {
    tensors = readTensors(path);
  } catch {
    return undefined;
  }
  const positions = [...(tensors.get("positions") ?? [])];
  if (tensors.get("prompt")?.join() !== prompt.join() || positions.length === 0) return undefined;
  return {
    positions,
    at(name) {
      const [rows, sums] = [tensors.get(`${name}.rows`), tensors.get(`${name}.sums`)];
      return rows && sums?.length === prompt.length ? { rows, sums } : undefined;
    },
    processed: (file) => tensors.get(`media.${file}.sums`),
  };
}
