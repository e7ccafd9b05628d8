// A workspace that compiles without zig. It gains a family, which then has to ship with no other edit.
import { cpSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { extract } from "tar";
import { beforeAll, expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { version } from "../../package.json";
import { smoke } from "../../release/smoke.ts";
import { dispatchProblems, manifestProblems } from "../../release/unpacked.ts";
import {
  coli,
  coliGen,
  execute,
  json,
  type Options,
  type Result,
  refusal,
  scratchFolder,
} from "../support/commands.ts";
import {
  isOnPath,
  pathWithout,
  put,
  read,
  remove,
  replace,
  sha256Of,
  smallWorkspace,
  treeOf,
  ZIG,
} from "../support/workspace.ts";

const FOLDER = `coli-${version}-snapshot-${hostPlatform()}`;
const FILE = `${FOLDER}.tar.gz`;
const ENGINES = ["olmoe", "quokka"].map((id) => ({ id, binary: `coli-${id}` }));

const ARCHIVE = { target: hostPlatform(), engines: ENGINES };
const ELSEWHERE = "windows-x64";

const scratch = scratchFolder();
const out = join(scratch, "out");
const model = join(scratch, "model");
const unpacked = join(scratch, FOLDER);
// The repository's own build prefers Ninja, so this one covers Make.
const PATH = pathWithout([...(isOnPath("make") ? ["ninja"] : []), ...ZIG, "qemu-x86_64", "qemu-aarch64"]);
const RELEASE = ["release", "--snapshot", "--target", hostPlatform()];
let root: string;
let released: Result;
let workspace: Options;

beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama", "olmoe"]);
  replace(root, "families/llama.ts", "defaultModel:", `platforms: ["${ELSEWHERE}"],\n  defaultModel:`);
  workspace = { root, env: { PATH, COLI_SANITIZE: "" } };
  await json(coli(["build", "--family", "olmoe", "--json"], workspace));
  await json(coliGen(["family", "add", "quokka", "--from", "olmoe", "--model-type", "wombat", "--json"], workspace));
  const config = "families/oracle/quokka/plain/config.json";
  await json(coliGen(["synth", "--config", config, "--out", model, "--seed", 1, "--json"], workspace));
  released = await coli([...RELEASE, "--out", out], workspace);
  expect(released.status, released.stderr).toBe(0);
  await extract({ file: join(out, FILE), cwd: scratch });
});

function fromArchive(args: unknown[]) {
  return execute(join(unpacked, "bin/coli"), args, { root: scratch });
}

test("the archive lies beside its checksum", () => {
  expect(readdirSync(out).sort()).toEqual(["SHA256SUMS.txt", FILE, "release-report.json"]);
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

test("without zig or emulators, the release says what it lacks, and what ran", () => {
  expect(released.stderr).toMatch(/zig was not found.*install ziglang==/);
  expect(released.stdout).toMatch(/ran \d+ cases: native/);
  const [report] = JSON.parse(read(out, "release-report.json")).archives;
  expect(report).toMatchObject({ status: "ran", runs: [{ name: "native" }], sha256: sha256Of(join(out, FILE)) });
  expect(report.skipped).toHaveLength(process.platform === "linux" ? 2 : 0);
  expect(JSON.parse(read(unpacked, "manifest.json"))).toMatchObject({
    compiler: { name: "host" },
    verification: { status: "ran", runs: [{ name: "native" }] },
  });
});

test("the launcher and the engines report the release's version", async () => {
  expect((await fromArchive(["--version"])).stdout).toBe(`${version}-snapshot\n`);
  expect(await json(fromArchive(["info", "--json"]))).toMatchObject({ engine_version: `${version}-snapshot` });
});

test("a family that is not shipped for the platform is refused as such", async () => {
  const other = join(scratch, "other model");
  const config = "families/oracle/llama/plain/config.json";
  await json(coliGen(["synth", "--config", config, "--out", other, "--json"], workspace));
  const message = `llama is not shipped for ${hostPlatform()}, only for ${ELSEWHERE}`;
  expect(await refusal(fromArchive(["run", "--model", other, "--ids", "1,2"]))).toContain(message);
  expect(await refusal(fromArchive(["verify", "--family", "llama"]))).toContain(message);
  expect(await refusal(coli(["build", "--family", "llama", "--target", hostPlatform()], workspace))).toContain(message);
});

function unpackedCopy() {
  const folder = join(mkdtempSync(join(scratch, "copy-")), FOLDER);
  cpSync(unpacked, folder, { recursive: true });
  return folder;
}

test("another platform's archive says so, and still plans", async () => {
  const folder = unpackedCopy();
  const other = hostPlatform() === "linux-x64" ? "linux-arm64" : "linux-x64";
  replace(folder, "manifest.json", `"target": "${hostPlatform()}"`, `"target": "${other}"`);
  const launch = (args: string[]) => execute(join(folder, "bin/coli"), args, { root: scratch });
  expect(await refusal(launch(["verify"]))).toContain(`for ${other}, but this machine is ${hostPlatform()}`);
  expect(await json(launch(["plan", "--model", model, "--json"]))).toMatchObject({ family: "quokka" });
});

test("an engine dropped from the archive fails the manifest and dispatch gates", async () => {
  const folder = unpackedCopy();
  expect([...manifestProblems(folder), ...(await dispatchProblems(folder, ARCHIVE))]).toEqual([]);
  remove(folder, "libexec/coli-quokka");
  put(folder, "LICENSE", "changed");
  expect(manifestProblems(folder)).toEqual([
    "LICENSE is not the file that the manifest lists",
    "libexec/coli-quokka is in the manifest, but not in the archive",
  ]);
  expect(await dispatchProblems(folder, ARCHIVE)).toEqual([
    "dispatch names coli-quokka for the family quokka, but libexec lacks it",
  ]);
});

test("the smoke test finds a broken engine, another version and the wrong instruction set", async () => {
  const folder = unpackedCopy();
  const native = { name: "native", runner: [] };
  expect((await smoke(folder, "9.0.0", ARCHIVE, { ...native, isa: "mmx" })).problems).toEqual([
    expect.stringMatching(/^the engines chose \w+, not mmx$/),
    `the launcher reports the version ${version}-snapshot, not 9.0.0`,
    `the engine reports the version ${version}-snapshot, not 9.0.0`,
  ]);
  put(folder, "libexec/coli-quokka", "#!/bin/sh\nexit 3\n");
  expect((await smoke(folder, version, ARCHIVE, native)).problems[0]).toMatch(/quokka.*exited with 3/);
});

test("a release whose oracle case fails leaves no output", async () => {
  const path = "families/oracle/quokka/plain/expected.json";
  const original = read(root, path);
  replace(root, path, /"last_logits": \[[^,]+/, '"last_logits": [99');
  const message = await refusal(coli(RELEASE, workspace)).finally(() => put(root, path, original));
  expect(message).toMatch(/fails its smoke test.*quokka\/plain/s);
  expect(existsSync(join(root, "dist"))).toBe(false);
});
