import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { type Checkpoint, openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { TOLERANCE } from "../../launcher/verify/cases.ts";
import { copyOf, readTensors, sharded, type Tensor, WEIGHTS, withTensors } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import {
  answer,
  convert,
  type Flags,
  host,
  isasOf,
  logitsOf,
  makeModel,
  randomIds,
  serve,
  submitFrame,
} from "../support/engines.ts";
import { type Decoded, decodeInto } from "./tiles.ts";

const scratch = scratchFolder();
const open = (folder: string) => openCheckpoint(families, folder);

/** Rounding to the nearest step leaves about 0.5% and 9% on normal weights. */
const WEIGHT_ERROR: Record<string, number> = { int8: 0.01, int4: 0.12 };
/** Activations are rounded to 8 bits, about 0.6%, ahead of each of a dozen products. */
const INTEGER_PATH_ERROR = 0.05;

/** Rewrites bf16 values, less those too small for a normal f16, so that every float format holds the same numbers. */
function recast(tensor: Tensor, dtype: string): Tensor {
  const bf16 = new Uint16Array(tensor.data.buffer).map((bits) => (((bits >> 7) & 255) > 112 ? bits : 0));
  const f16 = (bits: number) => bits && (bits & 0x8000) | (((bits & 0x7fff) - (112 << 7)) << 3);
  const values =
    dtype === "F32" ? Uint32Array.from(bf16, (bits) => bits << 16) : dtype === "F16" ? bf16.map(f16) : bf16;
  return { ...tensor, dtype, data: new Uint8Array(values.buffer) };
}

function worstError(got: readonly number[], expected: readonly number[]): number {
  return Math.max(...expected.map((value, at) => Math.abs(value - (got[at] as number))));
}

function relativeError(got: readonly number[], expected: readonly number[]): number {
  return Math.hypot(...expected.map((value, at) => value - (got[at] as number))) / Math.hypot(...expected);
}

// Formats are the runtime's business, so a dense family, one with an expert a tensor and one with fused experts do.
describe.each(["llama", "olmoe", "granitemoe"])("%s in odd sizes", (id) => {
  const oracleCase = join(host.oracles, id, "odd-sizes");
  let model: Checkpoint;
  let prompt: number[];
  let isas: string[];
  beforeAll(async () => {
    model = await makeModel(scratch, oracleCase, { format: "f32" });
    prompt = randomIds(model, 139);
    isas = await isasOf(model.family);
  });

  /** After a batch of over 128 rows, then after a few rows at a time. */
  function logitsAlong(checkpoint: Checkpoint, flags: Flags): Promise<number[][]> {
    return serve(checkpoint, flags, async (served) => {
      const all = [];
      for (const length of [131, 132, 133, 135, 139])
        all.push(logitsOf(await served.answer(prompt.slice(0, length), { maxTokens: 0 })));
      return all;
    });
  }

  it("reads the same numbers from f32, f16 and bf16", async () => {
    const { folder } = await makeModel(scratch, oracleCase);
    const [f32, ...halves] = ["F32", "F16", "BF16"].map((dtype) =>
      open(withTensors(folder, (tensors) => tensors.map((tensor) => recast(tensor, dtype)))),
    );
    for (const flags of [...isas.map((isa) => ({ isa, exact: true })), { quant: "int4" }]) {
      const expected = await answer(f32 as Checkpoint, flags, prompt);
      for (const half of halves) expect(await answer(half, flags, prompt)).toEqual(expected);
    }
  });

  it.for([true, false])("reads shards, with index: %s", async (index) => {
    const shards = open(sharded(model.folder, { index }));
    expect(await answer(shards, { cap: 1 }, prompt)).toEqual(await answer(model, {}, prompt));
  });

  describe.each(["int8", "int4"])("converted to %s", (quant) => {
    let converted: Checkpoint;
    let matrices: Decoded[];
    let reference: number[][];

    async function convertOn(flags: Flags): Promise<string> {
      const folder = copyOf(model.folder);
      rmSync(join(folder, WEIGHTS));
      await convert(model, folder, { quant, ...flags });
      return folder;
    }

    beforeAll(async () => {
      converted = open(await convertOn({ threads: 2 }));
      const decoded = withTensors(model.folder, (tensors) => {
        matrices = decodeInto(tensors, readTensors(join(converted.folder, WEIGHTS)));
        return tensors;
      });
      reference = await logitsAlong(open(decoded), { exact: true });
    });

    it("has the same bytes on every instruction set", async () => {
      const expected = readFileSync(join(converted.folder, WEIGHTS));
      for (const isa of isas)
        expect(readFileSync(join(await convertOn({ isa, threads: 1 }), WEIGHTS)).equals(expected), isa).toBe(true);
    });

    it("gives the bits of --quant", async () => {
      expect(await answer(converted, { cap: 2 }, prompt)).toEqual(await answer(model, { quant }, prompt));
    });

    it.for([Number.NaN, Number.POSITIVE_INFINITY])("does not round away a weight that is %s", async (value) => {
      const damaged = withTensors(model.folder, (tensors) => {
        const matrix = tensors.find(({ name }) => name.endsWith("0.self_attn.o_proj.weight")) as Tensor;
        new Float32Array(matrix.data.buffer)[777] = value;
        return tensors;
      });
      for (const isa of isas) {
        const end = await serve(open(damaged), { quant, isa }, (served) => served.ask(submitFrame([1, 2, 3])));
        expect(end, isa).toMatch(/^ERROR .*not finite/);
      }
    });

    it("stays close to the original weights", () => {
      expect(matrices.map(({ format }) => format)).toContain(quant);
      for (const { name, format, error } of matrices) expect(error, name).toBeLessThan(WEIGHT_ERROR[format] as number);
    });

    it("computes with the decoded weights under --exact", async () => {
      for (const isa of isas) {
        const got = await logitsAlong(converted, { isa, exact: true });
        expect(worstError(got.flat(), reference.flat()), isa).toBeLessThan(TOLERANCE);
      }
    });

    it("stays close to them on the integer path", async () => {
      for (const isa of isas) {
        const got = await logitsAlong(converted, { isa });
        const errors = got.map((logits, at) => relativeError(logits, reference[at] as number[]));
        // The median, since a router's near tie may fall the other way at any one position.
        expect(errors.sort((a, b) => a - b)[2], isa).toBeLessThan(INTEGER_PATH_ERROR);
      }
    });
  });
});
