// Stand-ins take the place of the engines and of zig's lib folder, so nothing is compiled.
import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import {
  type ArchiveContents,
  type Contents,
  prepareContents,
  stage,
  writeManifest,
} from "../../release/contents/index.ts";
import { packageLicence } from "../../release/contents/licences.ts";
import { execute, ROOT, scratchFolder } from "../support/commands.ts";
import { copyWorkspace, put, read, replace, sha256Of, treeOf } from "../support/workspace.ts";

const VERSION = "7.8.9";
const scratch = scratchFolder();
const newFolder = () => mkdtempSync(join(scratch, "folder-"));
const shipped = families.slice(0, 2);
const [first] = shipped;
const enginePaths = Object.fromEntries(shipped.map(({ id }) => [id, join(scratch, id)]));
const zigLib = join(scratch, "zig");
let contents: Contents;

beforeAll(async () => {
  for (const { id } of shipped) put(scratch, id, `engine of ${id}`);
  const sources = ["glibc/sysdeps/x86_64/start.S", "glibc/csu/elf-init-2.33.c", "glibc/io/fstat-2.32.c"];
  for (const path of [
    ...sources,
    "mingw/gdtoa/gdtoa.h",
    "include/any-windows-any/pthread.h",
    "mingw/COPYING",
    "musl/COPYRIGHT",
  ])
    put(zigLib, `libc/${path}`, `/* Copyright of ${path} */\n`);
  contents = await prepareContents(ROOT, VERSION, families);
});

function staged(changes: Partial<ArchiveContents> = {}, from = contents) {
  const folder = newFolder();
  const archive = {
    target: "linux-x64",
    compiler: { name: "zig", version: "0.15.2" },
    engines: shipped,
    smoke: [],
    ...changes,
  };
  stage(from, folder, archive, enginePaths, archive.compiler.name === "zig" ? zigLib : undefined);
  writeManifest(from, folder, archive, { "libexec/engine": { format: "elf" } });
  return folder;
}

const readJson = (folder: string, path: string) => JSON.parse(read(folder, path));

test("the manifest has the shipped families, the audit's facts and the digest of every other file", () => {
  const folder = staged();
  const manifest = readJson(folder, "manifest.json");
  const files = Object.entries(treeOf(folder)).filter(([path, hash]) => hash !== "folder" && path !== "manifest.json");
  expect(manifest.files).toEqual(Object.fromEntries(files));
  expect(manifest).toMatchObject({
    version: VERSION,
    families: shipped.map(({ id, capabilities }) => ({ id, capabilities })),
    binaries: { "libexec/engine": { format: "elf" } },
    verification: { status: "audited", runs: [] },
  });
  expect(readdirSync(join(folder, "share/oracle")).sort()).toEqual(shipped.map(({ id }) => id).sort());
  expect(read(folder, "share/completions/coli.bash")).not.toContain(`'${families[2].id}'`);
});

test("the manifest names the runs, without this machine's commands", () => {
  const folder = staged({ smoke: [{ name: "emulated", runner: ["/opt/qemu"], isa: "neon" }] });
  expect(readJson(folder, "manifest.json").verification).toEqual({
    status: "ran",
    runs: [{ name: "emulated", isa: "neon" }],
  });
});

test("bin/coli works through a link on PATH, inside a project of ES modules", async () => {
  const links = newFolder();
  put(scratch, "package.json", '{ "type": "module" }');
  symlinkSync(join(staged(), "bin/coli"), join(links, "coli"));
  const result = await execute("coli", ["--version"], { root: scratch, env: { PATH: `${links}:${process.env.PATH}` } });
  rmSync(join(scratch, "package.json"));
  expect(result).toMatchObject({ status: 0, stdout: `${VERSION}\n` });
});

test("bin/coli-engine is `coli engine`", async () => {
  const result = await execute(join(staged(), "bin/coli-engine"), [0], { env: { SNAP: scratch, SERVE: "1" } });
  expect(result).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^LOAD_FAIL kind=unsupported .*line protocol/),
  });
});

test("bin/coli says that an older Node won't do", async () => {
  put(scratch, "old.cjs", 'Object.defineProperty(process.versions, "node", { value: "18.20.4" });');
  const result = await execute(process.execPath, [
    "-r",
    join(scratch, "old.cjs"),
    join(staged(), "bin/coli"),
    "--help",
  ]);
  expect(result).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringMatching(/Node 18.20.4.*Node 20 or later/),
  });
});

test("Windows gets .exe engines and a batch file with CRLF", () => {
  const folder = staged({ target: "windows-x64" });
  expect(read(folder, `libexec/${first.binary}.exe`)).toBe(`engine of ${first.id}`);
  expect(read(folder, "bin/coli.cmd")).toMatch(/^([^\n]*\r\n)+$/);
  expect(readdirSync(join(staged(), "bin"))).toEqual(["coli", "coli-engine"]);
  expect(read(folder, "bin/coli-engine.cmd")).toContain('%launcher_folder%coli-engine" %*\r\n');
});

test.each([
  [{ target: "linux-x64" }, ["musl", "glibc"]],
  [{ target: "windows-x64" }, ["musl", "mingw", "include"]],
  [{ target: "macos-arm64" }, ["musl"]],
  [{ compiler: { name: "host", version: "12" } }, []],
])("%j has the notices of what is linked into its engines", (changes, projects) => {
  const notices = read(staged(changes), "THIRD-PARTY-LICENSES.txt");
  expect([...new Set(notices.match(/(?<=Copyright of )\w+(?=\/)/g))]).toEqual(projects);
});

test("the SBOM has each engine's hash, and a graph that reaches every component", () => {
  const folder = staged();
  const { components, dependencies, serialNumber } = readJson(folder, "sbom.cdx.json");
  const named = (wanted: string) => components.find(({ name }) => name === wanted);
  expect(named(`libexec/${first.binary}`).hashes).toEqual([
    { alg: "SHA-256", content: sha256Of(enginePaths[first.id]) },
  ]);
  expect(named("@huggingface/jinja").purl).toMatch(/^pkg:npm\/%40huggingface\/jinja@\d/);
  const edges = new Map(dependencies.map(({ ref, dependsOn }) => [ref, dependsOn]));
  expect(edges.get(named("proper-lockfile").purl)).toContain(named("retry").purl);
  const reached = new Set(["coli"]);
  for (const ref of reached) for (const next of edges.get(ref)) reached.add(next);
  expect([...reached].sort()).toEqual(["coli", ...components.map((component) => component["bom-ref"])].sort());
  for (const { name, version } of components.filter(({ type }) => type === "library"))
    expect(read(folder, "THIRD-PARTY-LICENSES.txt")).toContain(`\n${name} ${version} (`);
  expect(readJson(staged({ target: "macos-x64" }), "sbom.cdx.json").serialNumber).not.toBe(serialNumber);
});

test("another checkout, with CRLF, litter and its packages elsewhere, stages the same bytes", async () => {
  const root = copyWorkspace(newFolder());
  const store = newFolder();
  for (const { name } of contents.bundle.packages)
    cpSync(join(ROOT, "node_modules", name), join(store, "node_modules", name), { recursive: true });
  rmSync(join(root, "node_modules"));
  symlinkSync(join(store, "node_modules"), join(root, "node_modules"));
  const cases = `families/oracle/${first.id}`;
  const [name] = readdirSync(join(root, cases));
  for (const path of ["LICENSE", "launcher/cli.ts", `${cases}/${name}/config.json`]) replace(root, path, /\n/g, "\r\n");
  for (const litter of [".DS_Store", "._config.json", "config.json~", "#config.json#", "config.json.orig"])
    put(root, `${cases}/${name}/${litter}`, "litter");
  const other = await prepareContents(root, VERSION, families);
  expect(treeOf(staged({}, other))).toEqual(treeOf(staged()));
  expect(other.bundle.code).not.toContain(realpathSync(ROOT));

  const weights = Buffer.from([255, 13, 10]);
  writeFileSync(join(root, cases, name, "model.safetensors"), weights);
  expect(readFileSync(join(staged({}, other), "share/oracle", first.id, name, "model.safetensors"))).toEqual(weights);
});

test("a missing engine or licence text is refused", () => {
  expect(() => staged({ engines: families.slice(0, 3) })).toThrow(`engine of ${families[2].id} is missing`);
  expect(() => staged({ target: "linux-arm64" })).toThrow(/aarch64.start\.S is missing/);
});

function licenceOf(license: string | undefined, files: Record<string, string> = {}) {
  const folder = newFolder();
  for (const [path, text] of Object.entries({ ...files, "package.json": JSON.stringify({ license }) }))
    put(folder, path, text);
  return packageLicence(folder).notice;
}

test("a package's notice includes the licences of what it vendors", () => {
  const notice = licenceOf("ISC", { "License.md": "own", "vendor/lz/LICENSE": "vendored", "license.js": "script" });
  expect(notice).toMatch(/^own\n.*vendor\/lz\/LICENSE:\n\nvendored$/s);
  expect(notice).not.toContain("script");
});

test("a package without a licence file gets the MIT terms if it declares them, and is refused otherwise", () => {
  expect(licenceOf("MIT")).toMatch(/no licence file.*Permission is hereby granted/s);
  expect(() => licenceOf("Apache-2.0")).toThrow("no file with the text of its licence");
  expect(() => licenceOf(undefined)).toThrow("grants no licence");
});
