// What each operating system could get wrong: paths, pipes, threads, large files and direct reads.
import { closeSync, cpSync, mkdirSync, openSync, readFileSync, rmSync, truncateSync, writeSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { keyedFields } from "../../launcher/engine/frames.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { copyOf, readTensors, SHARDS, sharded, WEIGHTS } from "../support/checkpoints.ts";
import { scratchFolder } from "../support/commands.ts";
import { answer, convert, type Flags, host, makeModel, randomIds, serve } from "../support/engines.ts";
import { allowsDirectReads } from "./direct-reads.ts";

const scratch = scratchFolder();
const oracleCase = join(host.oracles, "olmoe/plain");
const model = await makeModel(scratch, oracleCase);
const prompt = randomIds(model, 40);
const expected = await answer(model, {}, prompt);

const at = (folder: string) => ({ ...model, folder });

function copyTo(from: string, ...names: string[]): string {
  const folder = join(scratch, ...names);
  cpSync(from, folder, { recursive: true });
  return folder;
}

const LONG_PATH = Array.from({ length: 6 }, () => "Modèle 模型 🐦 ".repeat(4).trim());

it.for([true, false])("reads shards from a path of over 260 characters in any script: index %s", async (index) => {
  const folder = copyTo(sharded(model.folder, { index }), `index ${index}`, ...LONG_PATH);
  expect(folder.length).toBeGreaterThan(260);
  expect(await answer(at(folder), {}, prompt)).toEqual(expected);
});

it("converts into such a path, from any byte on, and never over a file", async () => {
  const folder = copyTo(model.folder, "converted", ...LONG_PATH);
  const out = join(folder, WEIGHTS);
  await expect(convert(model, folder, { quant: "int8" })).rejects.toThrow(`Cannot write ${out}: File exists.`);
  expect(readFileSync(out).equals(readFileSync(join(model.folder, WEIGHTS)))).toBe(true);
  rmSync(out);
  await convert(model, folder, { quant: "int8", threads: 3 });
  truncateSync(out, 12_345);
  await convert(model, folder, { quant: "int8" }, 12_345);
  expect(await answer(openCheckpoint(families, folder), {}, prompt)).toEqual(
    await answer(model, { quant: "int8" }, prompt),
  );
});

it("names a file that it can't read, and the cause in words", async () => {
  const folder = copyTo(sharded(model.folder, { index: true }), "模型 é");
  rmSync(join(folder, SHARDS[1]));
  mkdirSync(join(folder, SHARDS[1]));
  await expect(answer(at(folder), {}, prompt)).rejects.toThrow(`${folder}/${SHARDS[1]} is not a regular file.`);
  rmSync(join(folder, "config.json"));
  await expect(answer(at(folder), {}, prompt)).rejects.toThrow(
    /模型 é\/config\.json: \D+[^.\s]\. Download it again\.$/,
  );
});

it("passes line ends and 0x1A through both pipes unchanged", async () => {
  await serve(model, { exact: true }, async (served) => {
    expect(await served.restore(Buffer.from("\r\n\x1a\r\n\n\r\x1a"))).toMatch(/^ERROR r BAD_SNAPSHOT /);
    await served.answer(prompt, { maxTokens: 0 });
    const snapshot = await served.save();
    for (const byte of [0x0a, 0x0d, 0x1a]) expect(snapshot.includes(byte)).toBe(true);
    expect(await served.restore(snapshot)).toBe(`RESTORED r ${prompt.length}`);
  });
});

it("counts cores, time and memory", async () => {
  const fields = await serve(model, { threads: undefined }, async (served) => {
    await served.answer(prompt);
    return { ...served.caps, ...keyedFields(served.last) };
  });
  expect(Number(fields.threads)).toBeGreaterThanOrEqual(1);
  expect(Number(fields.threads)).toBeLessThanOrEqual(availableParallelism());
  expect(Number(fields.prefill_tps)).toBeGreaterThan(0);
  expect(Number(fields.peak_rss_bytes)).toBeGreaterThan(Number(fields.state_bytes));
});

it("reads weights that lie past 4 GB", async () => {
  const folder = copyOf(model.folder);
  const tensors = readTensors(join(folder, WEIGHTS));
  const hole = 2 ** 32 + 1;
  let end = hole;
  const entries = tensors.map(({ name, dtype, shape, data }) => {
    end += data.length;
    return [name, { dtype, shape, data_offsets: [end - data.length, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const data = Buffer.concat(tensors.map(({ data }) => data));
  const file = openSync(join(folder, WEIGHTS), "w");
  writeSync(file, Buffer.concat([new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer), header]));
  writeSync(file, data, 0, data.length, 8 + header.length + hole);
  closeSync(file);
  for (const direct of [false, true]) expect(await answer(at(folder), { direct }, prompt)).toEqual(expected);
});

// An expert's matrix spans several strips, so that threads read one file at once.
const wide = ["hidden_size=512", "intermediate_size=640", "num_hidden_layers=1"];

it.for([
  { format: "bf16", quant: undefined },
  { format: "bf16", quant: "int4" },
  { format: "fp8", quant: undefined },
] as const)(
  "streams the same bits on several threads, buffered or direct: $format as $quant",
  async ({ format, quant }) => {
    const large = await makeModel(scratch, oracleCase, { set: wide, format });
    const run = (flags: Flags) =>
      serve(large, { quant, ...flags }, async (served) => {
        const reply = await served.answer(prompt.slice(0, 4), { maxTokens: 3 });
        const { bytes_read, bytes_read_direct } = keyedFields(served.last);
        return { reply, bytes: Number(bytes_read), direct: Number(bytes_read_direct) };
      });
    const resident = await run({});
    const buffered = await run({ threads: 4, cap: 1, pilot: "0", buffered: true });
    const direct = await run({ threads: 4, cap: 1, pilot: "0" });
    expect(buffered).toMatchObject({ reply: resident.reply, direct: 0 });
    expect(direct).toMatchObject({ reply: resident.reply, bytes: buffered.bytes });
    if (allowsDirectReads(join(large.folder, WEIGHTS))) expect(direct.direct).toBeGreaterThan(direct.bytes / 2);
  },
);
