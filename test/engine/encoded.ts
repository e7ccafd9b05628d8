// Checkpoints in quantised formats, each beside a float32 one of the same values.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { copyOf, readTensors, type Tensor, WEIGHTS, withTensors } from "../support/checkpoints.ts";
import { answer, convert, type Flags, host, makeModel, randomIds } from "../support/engines.ts";
import type { Encoder } from "./codes.ts";

export const open = (folder: string) => openCheckpoint(families, folder);
export const tensorsOf = ({ folder }: Checkpoint) => readTensors(join(folder, WEIGHTS));
export const holding = (model: Checkpoint, tensors: Tensor[]) => open(withTensors(model.folder, () => tensors));

export function floatModel(scratch: string, oracleCase: string, set: string[] = []): Promise<Checkpoint> {
  return makeModel(scratch, join(host.oracles, oracleCase), { format: "f32", set });
}

export interface Pair {
  readonly stored: Checkpoint;
  readonly decoded: Checkpoint;
}

/** Encodes each float32 tensor for which `choose` has an encoder. */
export function encodeAll(model: Checkpoint, choose: (tensor: Tensor, index: number) => Encoder | false): Pair {
  const encoded = tensorsOf(model).map((tensor, index) => {
    const encode = tensor.dtype === "F32" && choose(tensor, index);
    return encode ? encode(tensor) : { stored: [tensor], decoded: tensor };
  });
  return {
    stored: holding(
      model,
      encoded.flatMap(({ stored }) => stored),
    ),
    decoded: holding(
      model,
      encoded.map(({ decoded }) => decoded),
    ),
  };
}

/** Long enough that every format takes the path of a batch; the answer takes that of one token. */
export const ask = (model: Checkpoint, flags: Flags = {}) => answer(model, flags, randomIds(model, 71));

/** Codes times scales are summed as the same floats would be, so nothing may differ. */
export async function expectSameBits({ stored, decoded }: Pair, isa?: string, ...variants: Flags[]): Promise<void> {
  const flags = { exact: true, ...(isa && { isa }) };
  const expected = await ask(decoded, flags);
  for (const variant of [{}, ...variants]) expect(await ask(stored, { ...flags, ...variant }), isa).toEqual(expected);
}

export async function converted(model: Checkpoint, quant: string): Promise<Checkpoint> {
  const folder = copyOf(model.folder);
  rmSync(join(folder, WEIGHTS));
  await convert(model, folder, { quant });
  return open(folder);
}
