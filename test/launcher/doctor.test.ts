import { statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { copyOf, WEIGHTS, withConfig } from "../support/checkpoints.ts";
import { coli, scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { byteLevel, EOS } from "../text/checkpoints.ts";

const scratch = scratchFolder();
let model: Checkpoint;
let folder: string;
beforeAll(async () => {
  model = await makeModel(scratch, casesOf(host.oracles, "olmoe")[0] as string, { set: ["vocab_size=300"] });
  folder = withConfig(model.folder, { eos_token_id: EOS });
  writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(byteLevel()));
  writeFileSync(join(folder, "chat_template.jinja"), "{{ messages[0].content }}");
  await host.engine(model.family);
});

async function doctor(flags: unknown[], env = {}) {
  const { status, stdout, stderr } = await coli(["doctor", "--json", ...flags], {
    env: { XDG_STATE_HOME: scratch, ...env },
  });
  const report = JSON.parse(stdout);
  expect([status, stderr]).toEqual([report.ok ? 0 : 1, ""]);
  const problems = report.findings.filter(({ status }) => status === "fail" || status === "warn");
  for (const { remedy } of problems) expect(remedy).toMatch(/\w.*[.?]$/);
  return { ...report, problems: problems.map(({ status, check, message }) => `${status} ${check}: ${message}`) };
}

describe.concurrent("coli doctor", () => {
  it("passes a sound model, and names the engine that ran it", async () => {
    const { ok, engine, findings } = await doctor(["--model", folder, "--deep"]);
    expect(ok).toBe(true);
    expect(engine).toMatchObject({
      executable: await host.engine(model.family),
      family: "olmoe",
      version: host.version,
    });
    const passed = new Set(findings.filter(({ status }) => status === "ok").map(({ check }) => check));
    expect([...passed].join(" ")).toBe("model tokenizer template engine backend memory disk settings generation");
  });

  it("reports every fault at once", async () => {
    const broken = copyOf(folder);
    truncateSync(join(broken, WEIGHTS), statSync(join(broken, WEIGHTS)).size - 9);
    writeFileSync(join(broken, "chat_template.jinja"), "{% if");
    const env = {
      CTX: "lots",
      VK: "1",
      NGEN: "-1",
      COLI_ISA: "mmx",
      COLI_MODLE: "x",
      COLI_CACHE_DIR: join(broken, WEIGHTS),
    };
    const { problems, findings } = await doctor(
      ["--model", broken, "--deep", "--ram", 0.001, "--chunk", 0, "--gpu", "x"],
      env,
    );
    const expected = [
      /^fail model: .*model\.safetensors/,
      /^fail template: .*chat_template\.jinja/,
      /^fail engine: COLI_ISA=mmx/,
      /^fail memory: The model needs/,
      /^warn disk: .*can't be written/,
      ...["--chunk", "--gpu", "VK=1", "CTX", "NGEN"].map((name) => new RegExp(`^fail settings: ${name} is`)),
      /^warn settings: COLI_MODLE/,
    ];
    expect(problems).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
    expect(findings.at(-1)).toMatchObject({ check: "generation", status: "skip" });
  });

  it("checks the machine without a model", async () => {
    const { ok, problems } = await doctor([]);
    expect([ok, problems[0]]).toEqual([true, "warn model: No model is given."]);
  });
});
