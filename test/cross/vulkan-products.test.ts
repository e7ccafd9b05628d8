// The matrix shaders against the CPU's kernels. A software driver takes longer to compile a pipeline than to run it.
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { compileShaders } from "../../workspace/shaders.ts";
import { buildProgram, type Case, runCases, STORAGES, type Storage, type Verdict } from "../shaders/cases.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";

const scratch = scratchFolder();
const program = join(scratch, "products");
/** That of the kernel table's gated rows. */
const TOLERANCE = 4e-6;
const [NARROW, WIDE] = [6, 45];

beforeAll(() => buildProgram(program, "products.c"));

async function check(cases: readonly Case[]): Promise<Verdict[]> {
  const verdicts = await runCases(program, cases);
  for (const [index, given] of cases.entries()) {
    const { error, strayed, nans } = verdicts[index] as Verdict;
    const label = JSON.stringify(given);
    expect.soft(error, label).toBeLessThanOrEqual(["identity", "lookUp"].includes(given.kind) ? 0 : TOLERANCE);
    expect.soft(strayed, label).toBe(false);
    expect.soft(nans, label).toBe(given.kind === "spoilt" ? given.tokens : 0);
  }
  return verdicts;
}

// The compiler doesn't check its output, and a driver may crash on what lavapipe accepts.
it("embeds only valid SPIR-V", async () => {
  for (const { symbol, code } of compileShaders(join(ROOT, "native"))) {
    const path = join(scratch, `${symbol}.spv`);
    writeFileSync(path, code);
    const { status, stderr } = await execute("spirv-val", ["--target-env", "vulkan1.2", path]);
    expect.soft(status, `${symbol}: ${stderr}`).toBe(0);
  }
});

// Mesa's driver for AMD compiles for a card that isn't there, and reports what each pipeline needs of it.
it("fits a real GPU's registers, and the shared memory that every device has", async () => {
  const pipelines = join(scratch, "pipelines");
  await buildProgram(pipelines, "pipelines.c", "-Wl,--wrap=coli_stream_dispatch,--wrap=coli_stream_barrier");
  const drivers = "/usr/share/vulkan/icd.d";
  const env = {
    VK_ICD_FILENAMES: join(drivers, readdirSync(drivers).find((name) => name.startsWith("radeon_icd")) as string),
    NODEVICE_SELECT: "1",
    RADV_FORCE_FAMILY: "navi21",
    RADV_DEBUG: "shaderstats,nocache",
  };
  const { status, stdout, stderr } = await execute(pipelines, [], { env });
  expect(status, stderr).toBe(0);
  const figures = (name: string) =>
    [...(stdout + stderr).matchAll(new RegExp(`^${name}: (\\d+)`, "gm"))].map(([, figure]) => Number(figure));
  // Formats, the two shaders, and gated or not.
  expect(figures("Scratch size")).toEqual(Array(9 * 2 * 2).fill(0));
  expect(Math.max(...figures("LDS size"))).toBe(16_384);
});

it.for(Object.keys(STORAGES) as Storage[])("multiplies %s, of even and odd sizes", async (storage) => {
  const hasNan = !/int/i.test(storage);
  const cases: Case[] = [
    { kind: "linear", storage, tokens: NARROW, rows: 131, columns: 1280, biasStep: 1 },
    { kind: "linear", storage, tokens: NARROW, rows: 1, columns: 1 },
    { kind: "linear", storage, tokens: NARROW, rows: 70, columns: 523, biasStep: 1 },
    { kind: "linear", storage, tokens: NARROW, rows: 18, columns: 80, shift: storage === "f32" ? 4 : 2 },
    { kind: "lookUp", storage, tokens: 19, rows: 19, columns: 259 },
    { kind: "identity", storage, tokens: 259, rows: 137, columns: 259 },
    { kind: "linear", storage, tokens: WIDE, rows: 1, columns: 1, biasStep: 1 },
  ];
  if (hasNan) cases.push({ kind: "spoilt", storage, tokens: NARROW, rows: 5, columns: 35 });
  await check(cases);
});

it("gives a row the same bits in every batch up to a token and its longest draft", async () => {
  for (const storage of ["int4", "bf16"] as const) {
    const cases = [1, 2, 5, 17].map((tokens): Case => ({ kind: "linear", storage, tokens, rows: 40, columns: 1040 }));
    expect(new Set((await check(cases)).map(({ first }) => first)).size).toBe(1);
  }
});

it("applies every activation, with and without biases, in place", async () => {
  const all = { limit: 1.5, slope: 1.7, upOffset: 1, softGate: 2, softUp: 3, gelu: 1 };
  const activations = [{}, all, ...Object.entries(all).map(([name, value]) => ({ [name]: value }))];
  const cases = [1, WIDE].flatMap((tokens) =>
    activations.flatMap((activation, index): Case[] => {
      const shape = { kind: "gated", storage: "bf16", tokens, rows: 80, columns: 144, activation } as const;
      // With the larger gain, exponentials would overflow.
      return [{ ...shape, biasStep: index % 3 }, ...(index < 2 ? [{ ...shape, gain: 200 }] : [])];
    }),
  );
  await check(cases);
});

it("runs a list of experts' jobs, and leaves the other picks alone", async () => {
  const common = { kind: "experts", experts: 5, topK: 3 } as const;
  const cases = [9, 70].flatMap((tokens): Case[] => [
    { ...common, tokens, storage: "int4", rows: 144, columns: 272 },
    { ...common, tokens, storage: "fp4", upStorage: "int8", rows: 67, columns: 75, biasStep: 2 },
  ]);
  const small = { ...common, storage: "int4", rows: 16, columns: 16, biasStep: 1 } as const;
  await check([...cases, { ...small, tokens: 1 }, { ...small, tokens: 20, experts: 16 }]);
});

it("takes more workgroups than fit one axis, and stays accurate over very long rows", async () => {
  await check([
    { kind: "linear", storage: "bf16", tokens: 1, rows: 16 * 65_536 + 5, columns: 1 },
    { kind: "linear", storage: "int4", tokens: 1, rows: 5, columns: 40_000 },
    { kind: "linear", storage: "int4", tokens: 18, rows: 5, columns: 40_000 },
  ]);
});
