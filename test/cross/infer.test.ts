// `family add --from FOLDER`, in a workspace that has none of the families that it must find.
import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { driftProblems } from "../../codegen/check/index.ts";
import { addInferred } from "../../codegen/infer/add.ts";
import { settleFamily } from "../../codegen/infer/settle.ts";
import { families } from "../../generated/launcher/dispatch.ts";
import { synthesise } from "../../launcher/synth/synth.ts";
import { readCase } from "../../launcher/verify/cases.ts";
import { CASES, configOf, variant, withKeysRenamed } from "../infer/checkpoints.ts";
import { coli, execute, json, ROOT, scratchFolder } from "../support/commands.ts";
import { append, put, read, replace, smallWorkspace } from "../support/workspace.ts";

const scratch = scratchFolder();
let root: string;
beforeAll(async () => {
  root = await smallWorkspace(scratch, []);
});

async function synthesised(id: string, name: string) {
  const [folder, out] = [join(ROOT, "families/oracle", id, name), join(scratch, `${id}-${name}`)];
  await synthesise(families, { config: join(folder, "config.json"), out, seed: readCase(folder).expected.synth?.seed });
  // Another descriptor would synthesise other weights from that seed.
  const { synth: _, ...expected } = readCase(folder).expected;
  put(out, "expected.json", JSON.stringify(expected));
  // Our cases leave out keys that transformers would save, and a descriptor refuses a change to those that it has not seen.
  const saved = id === "olmoe" ? { norm_topk_prob: false, attention_bias: false, rms_norm_eps: 1e-5 } : {};
  put(out, "config.json", JSON.stringify({ ...saved, ...configOf(out) }));
  return out;
}

test.each(["llama", "olmoe", "granitemoe", "qwen3-moe", "qwen36", "glm", "kimi-linear", "minimax-m3"])(
  "%s is recovered from its checkpoint alone",
  async (id) => {
    expect(await addInferred(root, id, await synthesised(id, "plain"))).toMatchObject({ verified: true });
  },
);

test("a recovered descriptor runs another geometry", async () => {
  const other = await synthesised("olmoe", "odd-sizes");
  expect(await json(coli(["verify", other, "--json"], { root }))).toMatchObject({ passed: true });
});

test.each(readdirSync(CASES))("%s is exact with no edit", async (name) => {
  expect(await addInferred(root, name, join(CASES, name))).toMatchObject({ verified: true, verdict: { passed: true } });
});

test("renamed keys and --model-type; a window longer than the case stays a guess", async () => {
  const names = { num_experts_per_tok: "fanout", rms_norm_eps: "fuzz", hidden_size: "breadth" };
  const config = (given) => ({ ...withKeysRenamed(names)(given), sliding_window: 4000 });
  const report = await addInferred(root, "quokka", variant(scratch, "mixtral", { config, expected: true }), "wombat");
  expect(report.verified).toBe(true);
  expect(report.guessed.map(({ about }) => about)).toContain("which layers keep to sliding_window");
  expect(read(root, "families/quokka.ts")).toContain('topK: count("fanout")');
  expect(await json(coli(["verify", "--family", "quokka", "--json"], { root }))).toMatchObject({ passed: true });
});

test("a case that nothing passes leaves the family unverified, until it passes", async () => {
  const folder = variant(scratch, "mixtral", { config: (given) => ({ ...given, rms_norm_eps: 0.5 }), expected: true });
  expect(await addInferred(root, "numbat", folder, "numbat")).toMatchObject({ verified: false, settled: [] });
  append(root, "families/numbat.ts", "// Mine.");
  await expect(settleFamily(root, "numbat")).rejects.toThrow("numbat stays unverified");
  replace(root, "families/oracle/numbat/plain/config.json", '"rms_norm_eps":0.5', '"rms_norm_eps":1e-5');
  await settleFamily(root, "numbat");
  expect(read(root, "families/numbat.ts")).toMatch(/^(?!.*unverified).*\/\/ Mine\./s);
});

test("a case that comes later settles the guesses of an unedited descriptor", async () => {
  const config = (given) => ({ ...given, model_type: "bilby" });
  await addInferred(root, "bilby", variant(scratch, "ernie4_5_moe", { config }));
  const recorded = variant(scratch, "ernie4_5_moe", { config, expected: true });
  cpSync(recorded, join(root, "families/oracle/bilby/recorded"), { recursive: true });
  expect((await settleFamily(root, "bilby")).report?.verified).toBe(true);
  expect(read(root, "families/bilby.ts")).toContain('pairs: "adjacent"');
});

test("all these descriptors pass the drift check, the compiler and the linter", async () => {
  expect(await driftProblems(root)).toEqual([]);
  put(root, "tsconfig.json", JSON.stringify({ ...JSON.parse(read(root, "tsconfig.json")), include: ["families"] }));
  const run = (tool: string, ...args: string[]) => execute(join(ROOT, "node_modules/.bin", tool), args, { root });
  for (const result of [
    await run("tsc"),
    await run("biome", "check", "--error-on-warnings", "--vcs-enabled=false", "families"),
  ])
    expect(result.status, result.stdout + result.stderr).toBe(0);
});
