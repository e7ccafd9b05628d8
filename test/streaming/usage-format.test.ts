// The history's parser by itself, against a reader written from the format's description.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { beforeAll, expect, it } from "vitest";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { fnv1a, textOf } from "./histories.ts";

const scratch = scratchFolder();
const program = join(scratch, "usage-format");
const MOST = 2 ** 32 - 1;
const HEADER = [
  [-1, 3, 4],
  [-2, 1, fnv1a("test")],
];

beforeAll(async () => {
  const base = join(ROOT, "native/runtime/base");
  const names = readdirSync(base).filter((name) => name.endsWith(".c") && !name.startsWith("windows_"));
  const sources = [
    "test/streaming/usage-format.c",
    "native/runtime/history/usage_format.c",
    ...names.map((name) => join(base, name)),
  ];
  const sanitize = process.env.COLI_SANITIZE ? ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] : [];
  const flags = ["-D_GNU_SOURCE", "-Inative", "-Igenerated/native", "-pthread", ...sanitize, "-o", program];
  const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, ...sources]);
  expect(status, stderr).toBe(0);
});

function recordsOf(file: Buffer): number[][] | undefined {
  if (file.toString("latin1", 0, 4) === "IKU1") {
    if (file.length !== 60) return undefined;
    const [, layers, experts, ...counts] = new Uint32Array(new Uint8Array(file).buffer);
    return [[-1, layers, experts], ...counts.map((count, at) => [at >> 2, at & 3, count])];
  }
  const words =
    file
      .toString("latin1")
      .replace(/^\xef\xbb\xbf/, "")
      .match(/[^ \t-\r]+/g) ?? [];
  if (words.length % 3 || words.some((word) => !/^-?\d+$/.test(word) || Math.abs(Number(word)) > MOST))
    return undefined;
  return words.flatMap((_, at) => (at % 3 ? [] : [words.slice(at, at + 3).map(Number)]));
}

function expected(file: Buffer): string {
  const records = recordsOf(file);
  if (!records) return "refused";
  const table = Array(16).fill(0);
  for (const [layer, expert, count] of records) {
    if (count < 0 || (layer === -1 && (expert !== 3 || count !== 4))) return "refused";
    if (layer === -2 && (expert > 1 || count !== fnv1a("test"))) return "refused";
    const outside = layer > 3 || expert < 0 || expert > 3;
    if (layer >= 0 && outside && !records.some(([first]) => first === -1)) return "refused";
    if (layer > 0 && !outside) table[layer * 4 + expert] = Math.min(table[layer * 4 + expert] + count, MOST);
  }
  const counts = table.flatMap((count, at) => (count ? [[at >> 2, at & 3, count]] : []));
  return counts.length > 0 ? textOf([...HEADER, ...counts]) : "";
}

const small = (min: number, max: number) => fc.integer({ min, max });
const count = fc.oneof(small(0, 9), fc.constantFrom(MOST, MOST - 3, 70000));
const inside = fc.tuple(small(0, 3), small(0, 3), count);
const anywhere = fc.tuple(small(-4, 5), small(-1, 5), count);
const text = fc
  .tuple(
    fc.constantFrom("", "\ufeff"),
    fc.constantFrom(HEADER, HEADER, []),
    fc.array(fc.oneof({ arbitrary: inside, weight: 9 }, { arbitrary: anywhere, weight: 1 })),
    fc.constantFrom("\n", "\r\n", " \t\n\n"),
  )
  .map(([mark, header, records, end]) => Buffer.from(mark + textOf([...header, ...records]).replaceAll("\n", end)));
const binary = fc
  .array(count, { minLength: 12, maxLength: 12 })
  .map((counts) => Buffer.concat([Buffer.from("IKU1"), Buffer.from(Uint32Array.of(3, 4, ...counts).buffer)]));
const whole = fc.oneof(text, text, binary);
const junk = fc.oneof(
  fc.uint8Array({ maxLength: 3 }),
  fc.constantFrom("-", "9".repeat(25), " ", "0", "7").map(Buffer.from),
);
const damaged = fc.tuple(whole, fc.nat(), fc.constantFrom(0, 1, 999), junk).map(([file, place, cut, inserted]) => {
  const at = place % (file.length + 1);
  return Buffer.concat([file.subarray(0, at), inserted, file.subarray(at + cut)]);
});

it("reads every form, and takes nothing from a file that it refuses", async () => {
  const files = fc.sample(fc.oneof(whole, damaged), { seed: 1, numRuns: 1500 });
  for (const [name, file] of files.entries()) writeFileSync(join(scratch, `${name}`), file);
  const { status, stdout, stderr } = await execute(program, [...files.keys()], { root: scratch });
  expect(status, stderr).toBe(0);
  const results = stdout.split(";").slice(0, -1);
  expect(results).toEqual(files.map(expected));
  const refused = results.filter((result) => result === "refused").length;
  expect(Math.min(refused, files.length - refused)).toBeGreaterThan(400);
});
