import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf, readCase } from "../../launcher/verify/cases.ts";
import { copyOf, readTensors, WEIGHTS } from "../support/checkpoints.ts";
import { coli, coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { answer, host, makeModel } from "../support/engines.ts";

const scratch = scratchFolder();
const oracleCase = join(host.oracles, "olmoe/plain");
const { expected } = readCase(oracleCase);
const model = await makeModel(scratch, oracleCase, { seed: expected.synth?.seed ?? 0 });
const newFolder = () => mkdtempSync(join(scratch, "folder-"));

describe.concurrent("coli plan", () => {
  const olmoe = newFolder();
  cpSync(join(ROOT, "bench/geometries/olmoe.json"), join(olmoe, "config.json"));

  it("counts OLMoE-1B-7B from its config alone", async () => {
    const [total, expert] = [6_919_161_856, 3 * 2048 * 1024];
    expect(await json(coli(["plan", "--model", olmoe, "--ram", 32, "--json"]))).toMatchObject({
      family: "olmoe",
      context: 4096,
      params_total: total,
      params_active: total - 16 * 56 * expert,
      experts: 16 * 64,
      expert_bytes: 16 * 64 * expert * 2,
      state_bytes: 16 * 4096 * 2 * 2048 * 2,
      cap: 64,
      fits: true,
    });
  });

  it("fills a smaller RAM_GB with as many experts as it holds", async () => {
    const plan = await json(coli(["plan", "--model", olmoe, "--quant", "int4", "--json"], { env: { RAM_GB: "2.5" } }));
    expect(plan.fits).toBe(true);
    expect(plan.ram_bytes).toBeLessThanOrEqual(2.5e9);
    expect(plan.ram_bytes + plan.expert_bytes / 64).toBeGreaterThan(2.5e9);
  });

  it("succeeds in saying that a model does not fit", async () => {
    expect((await json(coli(["plan", "--model", olmoe, "--ram", 0.5, "--json"]))).fits).toBe(false);
  });
});

describe.concurrent("coli convert", () => {
  it("writes a model that runs like --quant, and does not convert it twice", async () => {
    const out = join(newFolder(), "new/int4");
    const report = await json(coli(["convert", "--model", model.folder, "--out", out, "--quant", "int4", "--json"]));
    const bytes = readTensors(join(out, WEIGHTS)).reduce((sum, { data }) => sum + data.length, 0);
    expect(report).toEqual({ family: "olmoe", out, quant: "int4", bytes });
    const quantised = await answer(model, { quant: "int4" }, [1, 2, 3]);
    expect(await answer(openCheckpoint(families, out), {}, [1, 2, 3])).toEqual(quantised);

    const again = coli(["convert", "--model", out, "--out", `${out}-again`, "--quant", "int4"]);
    expect(await refusal(again)).toContain("already converted");
  });

  it("takes Colibrì's form", async () => {
    const out = newFolder();
    const report = await json(coli(["convert", "--repo", model.folder, "--model", out, "--ebits", 8, "--json"]));
    expect(report.quant).toBe("int8");
    expect(existsSync(join(out, WEIGHTS))).toBe(true);
  });

  it("does not write into a folder in use", async () => {
    const words = ["convert", "--model", model.folder, "--out", model.folder, "--quant", "int8"];
    expect(await refusal(coli(words))).toContain("already exists");
  });

  it("leaves nothing behind when it fails", async () => {
    const [damaged, parent] = [copyOf(model.folder), newFolder()];
    truncateSync(join(damaged, WEIGHTS), 50_000);
    const words = ["convert", "--model", damaged, "--out", join(parent, "out"), "--quant", "int8"];
    expect(await refusal(coli(words))).toContain("truncated");
    expect(readdirSync(parent)).toEqual([]);
  });
});

describe.concurrent("coli verify", () => {
  function caseWith(changes: object): string {
    const folder = copyOf(model.folder);
    writeFileSync(join(folder, "expected.json"), JSON.stringify({ ...expected, synth: undefined, ...changes }));
    return folder;
  }

  it("passes a family's own cases", async () => {
    expect(await json(coli(["verify", "--family", "olmoe", "--json"]))).toMatchObject({
      passed: true,
      cases: casesOf(host.oracles, "olmoe").map((folder) => ({ case: folder, family: "olmoe", passed: true })),
    });
  });

  it("judges every case, and fails on a wrong token, a wrong logit or other weights", async () => {
    const result = coli([
      "verify",
      caseWith({ greedy_ids: expected.greedy_ids.map((id, at) => (at === 3 ? id ^ 1 : id)) }),
      caseWith({ last_logits: expected.last_logits.map((logit, at) => (at === 7 ? logit + 0.002 : logit)) }),
      caseWith({ synth: { ...expected.synth, seed: 99 } }),
      caseWith({}),
      "--json",
    ]);
    expect(await refusal(result)).toContain("3 of 4");
    const failure = (problem: string) => ({ passed: false, problem: expect.stringContaining(problem) });
    expect(JSON.parse((await result).stdout)).toMatchObject({
      passed: false,
      cases: [failure("new token 3"), failure("logit 7"), failure("recorded"), { passed: true }],
    });
  });
});

describe.concurrent("the other commands", () => {
  it("info lists the machine, the families and the model", async () => {
    const info = await json(coli(["info", "--model", model.folder, "--json"]));
    expect(info).toMatchObject({
      families: families.map(({ id, binary }) => ({ id, binary })),
      model: { family: "olmoe", max_context: 512 },
    });
    expect(info.cores).toBeGreaterThan(0);
    expect(info.isas).toContain("portable");
  });

  it("bench reports the workload that it ran, and refuses one past the context", async () => {
    const words = ["bench", "--model", model.folder, "--max-tokens", 4, "--repeats", 2, "--json"];
    const report = await json(coli([...words, "--prompt-tokens", 20]));
    expect(report).toMatchObject({ family: "olmoe", prompt_tokens: 20, decode_tokens: 4, repeats: 2 });
    expect(report).toMatchObject({ prefill_tps: expect.any(Number), decode_tps: expect.any(Number) });
    expect(await refusal(coli(words))).toContain("--prompt-tokens");
  });

  it("synth repeats with its seed, and writes a model of the asked geometry that runs", async () => {
    const [out, config] = [newFolder(), join(oracleCase, "config.json")];
    const words = ["synth", "--config", config, "--layers", 1, "--format", "int4", "--seed", 4, "--json"];
    const report = await json(coliGen([...words, "--set", "num_experts=3", "--out", out]));
    expect(report).toMatchObject({ family: "olmoe", format: "int4", tensors: readTensors(join(out, WEIGHTS)).length });
    const twin = await makeModel(scratch, oracleCase, { layers: 1, format: "int4", seed: 4, set: ["num_experts=3"] });
    expect(readFileSync(join(out, WEIGHTS)).equals(readFileSync(join(twin.folder, WEIGHTS)))).toBe(true);
    expect(twin.inventory.expertLayers).toMatchObject([{ count: 3 }]);
    expect((await answer(twin, {}, [1, 2])).ids).toHaveLength(6);
    expect(await refusal(coliGen([...words, "--set", "num_exprts=3", "--out", newFolder()]))).toContain("num_exprts");
  });
});
