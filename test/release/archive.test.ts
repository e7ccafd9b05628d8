// The one test workspace that compiles. It gains a family, which then has to ship with no other edit.
import { cpSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { create, extract } from "tar";
import { beforeAll, expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { version } from "../../package.json";
import { smoke } from "../../release/smoke.ts";
import { coli, coliGen, execute, json, type Options, refusal, scratchFolder } from "../support/commands.ts";
import { isOnPath, pathWithout, put, read, replace, sha256Of, smallWorkspace, treeOf } from "../support/workspace.ts";

const FOLDER = `coli-${version}-snapshot-${hostPlatform()}`;
const FILE = `${FOLDER}.tar.gz`;
const ENGINES = ["olmoe", "quokka"].map((id) => ({ id, binary: `coli-${id}` }));

const scratch = scratchFolder();
const out = join(scratch, "out");
const model = join(scratch, "model");
const unpacked = join(scratch, FOLDER);
// The repository's own build prefers Ninja, so this one covers Make.
const PATH = pathWithout(isOnPath("make") ? ["ninja"] : []);
let root: string;
let workspace: Options;

beforeAll(async () => {
  root = await smallWorkspace(scratch, ["olmoe"]);
  workspace = { root, env: { PATH, COLI_SANITIZE: "" } };
  await json(coli(["build", "--json"], workspace));
  await json(coliGen(["family", "add", "quokka", "--from", "olmoe", "--model-type", "wombat", "--json"], workspace));
  const config = "families/oracle/quokka/plain/config.json";
  await json(coliGen(["synth", "--config", config, "--out", model, "--seed", 1, "--json"], workspace));
  await json(coli(["release", "--snapshot", "--out", out, "--json"], workspace));
  await extract({ file: join(out, FILE), cwd: scratch });
});

function fromArchive(args: unknown[]) {
  return execute(join(unpacked, "bin/coli"), args, { root: scratch });
}

test("the archive lies beside its checksum", () => {
  expect(readdirSync(out).sort()).toEqual(["SHA256SUMS.txt", FILE]);
  expect(read(out, "SHA256SUMS.txt")).toBe(`${sha256Of(join(out, FILE))}  ${FILE}\n`);
});

test("the archive holds one folder, whose manifest has the digest of every other file", async () => {
  const folder = mkdtempSync(join(scratch, "layout-"));
  await extract({ file: join(out, FILE), cwd: folder });
  expect(readdirSync(folder)).toEqual([FOLDER]);
  expect(readdirSync(join(unpacked, "libexec")).sort()).toEqual(ENGINES.map(({ binary }) => binary));

  const manifest = JSON.parse(read(unpacked, "manifest.json"));
  const files = Object.entries(treeOf(unpacked)).filter(
    ([path, hash]) => hash !== "folder" && path !== "manifest.json",
  );
  expect(manifest.files).toEqual(Object.fromEntries(files));
  expect(Object.keys(manifest.files)).toEqual(expect.arrayContaining(["bin/coli", "LICENSE"]));
  expect(manifest).toMatchObject({ version: `${version}-snapshot`, target: hostPlatform(), families: ENGINES });
  expect(read(unpacked, "THIRD-PARTY-LICENSES.txt")).toMatch(/^zod \d/m);
});

test("the added family plans and verifies in the workspace", async () => {
  expect(await json(coli(["plan", "--model", model, "--json"], workspace))).toMatchObject({
    family: "quokka",
    fits: true,
  });
  const { cases } = await json(coli(["verify", "--family", "quokka", "--json"], workspace));
  expect(cases).toMatchObject(
    readdirSync(join(root, "families/oracle/olmoe")).map(() => ({ family: "quokka", passed: true })),
  );
});

test("the added family gives its oracle's tokens in the workspace and from the archive", async () => {
  const { prompt_ids, greedy_ids } = JSON.parse(read(root, "families/oracle/quokka/plain/expected.json"));
  const length = ["--max-tokens", greedy_ids.length, "--ignore-eos"];
  const run = ["run", "--model", model, "--ids", prompt_ids, ...length, "--temp", 0, "--exact", "--json"];
  expect(await json(coli(run, workspace))).toMatchObject({ family: "quokka", ids: greedy_ids });
  expect(await json(fromArchive(run))).toMatchObject({ family: "quokka", ids: greedy_ids });
});

test("the smoke gate refuses an archive with a broken engine", async () => {
  const folder = mkdtempSync(join(scratch, "broken-"));
  cpSync(unpacked, join(folder, FOLDER), { recursive: true });
  put(folder, `${FOLDER}/libexec/coli-quokka`, "#!/bin/sh\nexit 3\n");
  await create({ file: join(folder, FILE), cwd: folder }, [FOLDER]);
  const plan = { target: hostPlatform(), folder: FOLDER, file: FILE, engines: ENGINES };
  await expect(smoke(join(folder, FILE), plan, join(folder, "smoke"))).rejects.toThrow(/smoke test.*quokka/s);
});

test("a release whose oracle case fails leaves no output", async () => {
  const path = "families/oracle/quokka/plain/expected.json";
  const original = read(root, path);
  replace(root, path, /"last_logits": \[[^,]+/, '"last_logits": [99');
  const message = await refusal(coli(["release", "--snapshot"], workspace)).finally(() => put(root, path, original));
  expect(message).toMatch(/fails its smoke test.*quokka\/plain/s);
  expect(existsSync(join(root, "dist"))).toBe(false);
});
