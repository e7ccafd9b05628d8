import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { filesUnder } from "../../codegen/tree.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { idleSettings, judgeSettings, settingStatus } from "../../launcher/settings/status.ts";
import { unknownVariables } from "../../launcher/settings/variables.ts";
import { SETTING_NAMES } from "../../launcher/settings.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { coli, execute, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
let sparse: Checkpoint;
let dense: Checkpoint;
beforeAll(async () => {
  sparse = await makeModel(scratch, casesOf(host.oracles, "olmoe")[0] as string);
  dense = await makeModel(scratch, casesOf(host.oracles, "llama")[0] as string);
  for (const { family } of [sparse, dense]) await host.engine(family);
});

describe("an engine started by hand", () => {
  const serve = async (env: Record<string, string>, flags: unknown[] = [], { family, folder } = sparse) =>
    execute(await host.engine(family), ["serve", ...flags], { env: { COLI_MODEL: folder, COLI_USAGE: "", ...env } });

  it("reads the table's variables, and its flags win", async () => {
    const env = { CTX: " 24 ", OMP_NUM_THREADS: "3,1", CAP: "1", COLI_ISA: "portable", DIRECT: "Off", PIPE: "" };
    const { stdout, stderr } = await serve(env);
    expect(stderr).toBe("");
    expect(stdout).toMatch(/isa=portable threads=3 context=24 .*\nTIERS 0 0 /s);
    expect((await serve({ ...env, CTX: "many" }, ["--ctx", 16])).stdout).toContain("context=16 ");
  });

  it("takes lists of folders, and a flag replaces the list", async () => {
    const [one, two, odd] = ["one", "two", "a, b"].map((name) => join(scratch, name)) as [string, string, string];
    for (const copy of [one, two, odd]) cpSync(sparse.folder, copy, { recursive: true });
    const mirrors = { COLI_MODEL_MIRROR: `${one} ; ${two};`, COLI_DISK_WEIGHTS: "3,2,1" };
    expect((await serve(mirrors)).stderr).toMatch(/one has 1 of 1 shards.*two has 1 of 1/s);
    expect((await serve(mirrors, ["--mirror", one])).stdout).toContain("one for each --mirror");
    expect((await serve({ COLI_MODEL_MIRROR: odd })).stderr).toContain("a, b has 1 of 1 shards");
  });

  it("exports a history where STATS says", async () => {
    expect((await serve({ STATS: join(scratch, "stats") })).status).toBe(0);
    expect(existsSync(join(scratch, "stats"))).toBe(true);
  });

  it.for([
    [{ CTX: "0" }, [], 'CTX is "0", but must be a whole number from 1 to'],
    [{ PILOT: "maybe" }, [], 'PILOT is "maybe", but must be on or off'],
    [{ TOPP: "nan" }, [], 'TOPP is "nan"'],
    [{ COLI_MODEL_DIRS: "a,".repeat(40) }, [], "COLI_MODEL_DIRS is"],
    [{ COLI_MODEL_DIRS: "a".repeat(20000) }, [], "COLI_MODEL_DIRS is"],
    [{}, ["--quant", "int5"], "must be int4 or int8"],
    [{}, ["--ctx"], "--ctx needs a value"],
    [{}, ["--fast"], "There is no flag --fast"],
  ] as const)("refuses bad value %#", async ([env, flags, message]) => {
    expect(await refusal(serve(env, [...flags]), 2)).toContain(message);
  });

  it("names the variables that can do nothing", async () => {
    const { stderr } = await serve({ RAM_GB: "8", TOPK: "1" }, [], dense);
    expect(stderr).toBe("RAM_GB has no effect: only coli reads it.\nTOPK has no effect: the model has no experts.\n");
  });
});

describe.concurrent("the launcher", () => {
  const run = ({ folder }: Checkpoint, flags: unknown[], env = {}) =>
    coli(["run", "--model", folder, "--ids", "1,2,3", "--max-tokens", 2, "--json", ...flags], { env });

  it("keeps the variables that it has overruled from the engine, and says what does nothing", async () => {
    const env = { TOPK: "1", RAM_GB: "2", PIPE_WORKERS: "2", COLI_MODLE: "x" };
    const { stdout, stderr } = await run(sparse, ["--topk", 0], env);
    expect(JSON.parse(stdout).stats.trimmed).toBe(0);
    expect(stderr.split("\n")).toEqual([
      "Warning: COLI_MODLE is not a setting, and has no effect. Did you mean COLI_MODEL?",
      "--readers (PIPE_WORKERS) has no effect: all experts are in memory.",
      "",
    ]);
  });

  it("refuses a flag that a family can't honour, and remarks on its variable", async () => {
    expect(await refusal(run(dense, ["--topk", 1]))).toMatch(/--topk .* llama: the model has no experts/);
    const { status, stderr } = await run(dense, ["--cap", 2, "--ram", 2, "--pilot", "off"], { TOPK: "1" });
    expect(status).toBe(0);
    expect(stderr.match(/^\S+(?= .*has no effect: the model has no experts)/gm)).toEqual([
      "--cap",
      "--pilot",
      "--topk",
    ]);
  });
});

it("a setting's status follows from the family's capabilities", () => {
  for (const family of families) {
    const refused = SETTING_NAMES.filter((name) => settingStatus(family, name).state === "refused");
    expect(refused).not.toContain("cap");
    expect(refused.includes("pin")).toBe(!family.capabilities.includes("stream-experts"));
  }
  expect(judgeSettings({ id: "x", capabilities: ["text"] }, { quant: "int4", topp: 1, usage: false })).toEqual({
    refusals: [expect.stringContaining("--quant is refused")],
    remarks: [expect.stringContaining("--topp")],
  });
});

it("reading and look-ahead are idle only if all experts are in memory, and the user chose them", () => {
  const idle = (settings: object) => idleSettings(planModel(sparse, settings, false), settings);
  const reading = { readers: 2, pilot: true, pilotK: 3 };
  expect(idle(reading)).toHaveLength(3);
  expect(idle({ ...reading, cap: 1 })).toEqual([]);
  expect(idle({ ...reading, given: {} })).toEqual([]);
});

it.for([
  ["COLI_CTX", "Did you mean CTX?"],
  ["coli_model", "Did you mean COLI_MODEL?"],
  ["COLI_SANITISE", "Did you mean COLI_SANITIZE?"],
  ["COLI_VULCAN", "Did you mean COLI_VULKAN?"],
  ["COLI_COLOR", "is Colibrì's"],
] as const)("%s gets a warning", ([name, warning]) => {
  expect(unknownVariables({ [name]: "1", COLI_CUDA: "0", COLI_EMPTY: "" })).toEqual([expect.stringContaining(warning)]);
});

it("every variable that our code reads is known", () => {
  const paths = ["launcher", "gateway", "workspace", "release", "ci"].flatMap((folder) => filesUnder(ROOT, folder));
  const code = paths.map((path) => readFileSync(join(ROOT, path), "utf8")).join("\n");
  const reads = code.match(/env\.COLI_\w+|env\("COLI_\w+|\{[^{}]*\} = process\.env/g)?.join(" ") ?? "";
  const names = reads.match(/COLI_\w+/g) ?? [];
  expect(names).toContain("COLI_RUNNER");
  expect(unknownVariables(Object.fromEntries(names.map((name) => [name, "1"])))).toEqual([]);
});
