// `coli-gen oracle record` around its Python half, which a shell script stands in for.
import { cpSync, existsSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { coliGen, json, ROOT, refusal, scratchFolder } from "../support/commands.ts";
import { treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
const CASE = join(ROOT, "families/oracle/llama/plain");

/** `body` is JavaScript that has the `jobs`. */
function record(args: string[], body: string) {
  const folder = mkdtempSync(join(scratch, "python-"));
  const script = `const fs = require("fs"), jobs = JSON.parse(fs.readFileSync(0, "utf8")); ${body}`;
  writeFileSync(join(folder, "body.cjs"), script);
  writeFileSync(join(folder, "python"), `#!/bin/sh\nexec "${process.execPath}" "${folder}/body.cjs"\n`, {
    mode: 0o755,
  });
  return coliGen(["oracle", "record", ...args], { env: { PYTHON: join(folder, "python") } });
}

const COPY_CASE = `fs.cpSync(${JSON.stringify(CASE)}, jobs[0].out, { recursive: true });`;

it("says what to install, and leaves no folder", async () => {
  const parent = mkdtempSync(join(scratch, "out-"));
  const args = ["--from", "some/model", "--out", join(parent, "case")];
  expect(await refusal(record(args, "process.exit(3)"))).toMatch(/pip install -r ".*requirements\.txt"/);
  const env = { PYTHON: join(scratch, "absent") };
  expect(await refusal(coliGen(["oracle", "record", ...args], { env }))).toMatch(/Cannot run .*absent.*set PYTHON/);
  expect(readdirSync(parent)).toEqual([]);
});

it("creates a case, trusting no remote code, and says what comes next", async () => {
  const out = join(scratch, "new case");
  const body = `${COPY_CASE} console.log(JSON.stringify([jobs[0].trust_remote_code ? "trusted" : null]))`;
  const { cases } = await json(record(["--from", "some/model", "--out", out, "--json"], body));
  expect(cases[0].next).toContain("families/oracle/llama/");
  expect(treeOf(out)).toEqual(treeOf(CASE));
});

it("hands over synthetic weights, and changes a case only if all went well", async () => {
  const folder = join(scratch, "again");
  cpSync(join(CASE, "config.json"), join(folder, "config.json"));
  const failing = record([folder], `${COPY_CASE} console.log('["it has a flaw."]')`);
  expect(await refusal(failing)).toContain(`${folder}: it has a flaw.`);
  expect(existsSync(join(folder, "expected.json"))).toBe(false);
  const body = `fs.statSync(jobs[0].weights + "/model.safetensors"); ${COPY_CASE} console.log("[null]")`;
  await json(record([folder, "--json"], body));
  expect(treeOf(folder)).toEqual(treeOf(CASE));
});

it("hands over images and sounds in their order, and later those that the case lists", async () => {
  const folder = join(scratch, "with media");
  cpSync(join(CASE, "config.json"), join(folder, "config.json"));
  const [png, wav] = ["a.png", "b.wav"].map((name) => join(folder, name));
  const tell = "console.log(JSON.stringify([jobs[0].media.map((item) => item.modality + ':' + item.file).join()]))";
  expect(await refusal(record([folder, "--image", png], tell))).toContain(`${png} is not a file`);
  for (const file of [png, wav, join(scratch, "a.png")]) writeFileSync(file, "");
  const given = await refusal(record([folder, "--image", png, "--audio", wav, "--image", png], tell));
  expect(given).toContain(`image:${png},audio:${wav},image:${png}`);
  expect(await refusal(record([folder, "--image", png, "--image", join(scratch, "a.png")], tell))).toContain("Rename");
  writeFileSync(join(folder, "expected.json"), JSON.stringify({ media: [{ modality: "audio", file: "b.wav" }] }));
  expect(await refusal(record([folder], tell))).toContain(`: audio:${wav}\n`);
});

it.for([
  [[]],
  [["--from", "a"]],
  [[CASE, "--keep-weights"]],
  [["--from", "a", "--out", "b", "--set", "a=1", "--keep-weights"]],
])("refuses the usage %j", async ([args]) => {
  expect(await refusal(record(args as string[], "process.exit(9)"), 2)).toContain("--keep-weights");
});
