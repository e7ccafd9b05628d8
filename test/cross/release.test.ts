// Real releases of a workspace with one family: the same bytes from anywhere, and each gate failing.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { filesUnder } from "../../codegen/tree.ts";
import { PLATFORMS } from "../../launcher/family-table.ts";
import { coli, json, refusal, scratchFolder } from "../support/commands.ts";
import { copyWorkspace, put, read, replace, smallWorkspace, treeOf } from "../support/workspace.ts";

const SLOW = 1_200_000;
const scratch = scratchFolder();
const out = join(scratch, "first");
let root: string;
let report: { archives: { target: string; status: string; runs: { isa: string }[] }[] };

beforeAll(async () => {
  root = await smallWorkspace(scratch, ["llama"]);
  report = await json(coli(["release", "--snapshot", "--out", out, "--json"], { root }));
}, SLOW);

test.runIf(process.arch === "x64")("the report says which targets ran, and on which instruction sets", () => {
  const [linux, arm, windows, ...macs] = report.archives;
  expect(report.archives.map(({ target }) => target)).toEqual(PLATFORMS);
  expect(linux.runs.slice(1).map(({ isa }) => isa)).toEqual(["avx2", "portable"]);
  expect(arm.runs.map(({ isa }) => isa)).toEqual(["neon", "portable", "i8mm"]);
  expect(windows).toMatchObject({ status: "ran", runs: [{ name: "wine" }] });
  expect(macs).toMatchObject([{ status: "audited" }, { status: "audited" }]);
  const checked = execFileSync("sha256sum", ["--check", "SHA256SUMS.txt"], { cwd: out, encoding: "utf8" });
  expect(checked.match(/: OK$/gm)).toHaveLength(PLATFORMS.length);
});

test("another folder, time, time zone, umask and CFLAGS give the same bytes", { timeout: SLOW }, async () => {
  const umask = process.umask(0o077);
  try {
    const other = copyWorkspace(scratch, root);
    for (const path of filesUnder(other, ".")) utimesSync(join(other, path), 1e9, 1e9);
    // A compiler cache would hand it the first release's objects.
    const env = { CCACHE_DISABLE: "1", TZ: "Pacific/Chatham", CFLAGS: "-O0 -g", LC_ALL: "tr_TR.UTF-8" };
    await json(coli(["release", "--snapshot", "--json"], { root: other, env }));
    expect(readdirSync(out)).toHaveLength(PLATFORMS.length + 2);
    expect(treeOf(join(other, "dist"))).toEqual(treeOf(out));
  } finally {
    process.umask(umask);
  }
});

async function brokenRelease(target: string, path: string, old: string | RegExp, text: string) {
  const original = read(root, path);
  replace(root, path, old, text);
  const release = coli(["release", "--snapshot", "--target", "macos-x64", "--target", target], { root });
  const message = await refusal(release).finally(() => put(root, path, original));
  expect(existsSync(join(root, "dist"))).toBe(false);
  return message;
}

test("an engine that is dropped from an archive stops the release", async () => {
  const skip = 'files).filter(([path]) => !path.endsWith(".exe"))) {';
  expect(await brokenRelease("windows-x64", "release/contents/stage.ts", "files)) {", skip)).toMatch(
    /windows-x64\.zip fails its audit.*coli-llama\.exe is missing/s,
  );
});

test("a stray library stops the release", async () => {
  const stray = `#ifdef _WIN32
__attribute__((constructor)) static void stray(void) { GetSystemMetrics(0); }
#endif
static void print_info`;
  expect(await brokenRelease("windows-x64", "native/runtime/main.c", "static void print_info", stray)).toMatch(
    /windows-x64\.zip fails its audit.*user32/is,
  );
});

test("a float kernel that is wrong on one target stops the release", async () => {
  const wrong = "\n#ifdef __aarch64__\n#define sqrtf(x) sqrtf(2 * (x))\n#endif\ntypedef";
  expect(await brokenRelease("linux-arm64", "native/kernels/residual/norm.c", "\ntypedef", wrong)).toMatch(
    /linux-arm64\.tar\.gz fails its smoke test.*llama.*over the tolerance/s,
  );
});

test("so does a wrong integer kernel, which no oracle case runs", async () => {
  expect(await brokenRelease("linux-arm64", "native/kernels/matmul/panels.neon.c", "both & 15", "both & 14")).toMatch(
    /linux-arm64\.tar\.gz fails its smoke test.*int4 kernels: on (neon|i8mm), a product is off/s,
  );
});

test("once they are mended, an incremental build gives the first release's bytes again", async () => {
  const again = join(scratch, "again");
  await json(coli(["release", "--snapshot", "--out", again, "--json"], { root }));
  expect(treeOf(again)).toEqual(treeOf(out));
});
