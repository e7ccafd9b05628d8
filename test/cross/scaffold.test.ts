// Compiles a scaffold of each role in a workspace of its own, and breaks kernels to see the table catch them.
import { beforeAll, expect, test } from "vitest";
import { addBlock } from "../../codegen/scaffold/add-block.ts";
import { coli, coliGen, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { put, read, replace, smallWorkspace } from "../support/workspace.ts";

const BLOCKS = {
  sublayer: "bend",
  norm: "q",
  positions: "bend-with-the-longest-name-there",
  router: "bent-top2",
  "stream-edit": "bend-all",
} as const;
const KERNEL = "native/kernels/residual/bend.c";

const parent = scratchFolder();
let root: string;
const written: string[] = [];
beforeAll(async () => {
  root = await smallWorkspace(parent, ["olmoe"]);
  for (const [role, name] of Object.entries(BLOCKS)) written.push(...(await addBlock(root, name, role)).written);
});

async function succeeds(executable: string, ...args: string[]) {
  const { status, stdout, stderr } = await execute(executable, args, { root });
  expect(status, stdout + stderr).toBe(0);
}

test("the scaffolds pass the linters and the drift check", async () => {
  const scripts = written.filter((path) => path.endsWith(".ts"));
  put(root, "scaffolds.json", JSON.stringify({ extends: "./tsconfig.json", include: scripts }));
  await succeeds("npx", "tsc", "--project", "scaffolds.json");
  await succeeds("npx", "biome", "ci", "--error-on-warnings", "--vcs-enabled=false", ...scripts);
  await succeeds("clang-format", "--dry-run", "--Werror", ...written.filter((path) => /\.[ch]$/.test(path)));
  expect((await json(coliGen(["check", "--json"], { root }))).problems).toEqual([]);
});

test("their kernels meet their references, and are timed", async () => {
  const { isas, kernels } = await json(coli(["kernels", ...Object.values(BLOCKS), "--bench", "--json"], { root }));
  expect(kernels).toHaveLength(Object.keys(BLOCKS).length);
  for (const { bench } of kernels) {
    expect(bench.map(({ isa }) => isa)).toEqual(isas);
    expect(bench[0].times_portable).toBe(1);
  }
});

test("a family runs with them", async () => {
  const edit = (old: RegExp, text: string) => replace(root, "families/olmoe.ts", old, text);
  const names = { bend: "bend", q: "q", bendWithTheLongestNameThere: BLOCKS.positions, bentTop2: BLOCKS.router };
  for (const [name, file] of Object.entries(names))
    edit(/^/, `import { ${name} } from "../codegen/blocks/${file}.ts";\n`);
  edit(/mixer: (groupedAttention\(\{.*?\n {6}\}\))/s, "mixer: bend({ sublayer: $1 })");
  edit(/rmsNorm\(\{ eps: c.eps \}\)/, "q({ norm: $& })");
  edit(/rope\(c.rope\)/, "bendWithTheLongestNameThere({ positions: $& })");
  edit(/softmaxRouter\(/, "bentTop2(");
  await json(coli(["build", "--json"], { root }));
  await json(
    coliGen(["synth", "--config", "families/oracle/olmoe/plain/config.json", "--out", "m", "--json"], { root }),
  );
  const run = await json(
    coli(["run", "--model", "m", "--ids", "1,5", "--max-tokens", 3, "--ignore-eos", "--json"], { root }),
  );
  expect(run.ids).toHaveLength(3);
});

const STORE = "vstore_first(job->x + i, vtanh(x / job->limit) * job->limit, left);";
const CALL = "coli_for_rows(run,";
test.each([
  [
    "one instruction set is wrong",
    STORE,
    `\n#if !COLI_ISA_portable\nx *= 1.0001f;\n#endif\n${STORE}`,
    /on (avx2|neon), with rows=1 width=1: .* portable gives/,
  ],
  ["all are wrong alike", STORE, `x += 0.001f; ${STORE}`, /on portable, .* the reference gives/],
  ["a tail is written whole", STORE, STORE.replace("left)", "LANES)"), /writes past the end/],
  [
    "threads change a bit",
    CALL,
    `limit += 2e-7 * (coli_pool_threads(run->pool) > 1); ${CALL}`,
    /3 threads give other bits/,
  ],
  [
    "it crashes",
    CALL,
    `if (width == 17) { __builtin_trap(); } ${CALL}`,
    /on portable, with rows=2 width=17: the runner/,
  ],
])("the table names the kernel when %s", async (_, old, text, problem) => {
  const source = read(root, KERNEL);
  replace(root, KERNEL, old, text);
  const message = await refusal(coli(["kernels", "bend"], { root })).finally(() => put(root, KERNEL, source));
  expect(message).toMatch(/coli_bend on/);
  expect(message).toMatch(problem);
});
