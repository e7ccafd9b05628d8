import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { zipSync } from "fflate";
import { list } from "tar";
import { afterEach, describe, expect, test, vi } from "vitest";
import { pack, unpack } from "../../release/pack.ts";
import { execute, scratchFolder } from "../support/commands.ts";
import { isOnPath, put, sha256Of, treeOf } from "../support/workspace.ts";

const scratch = scratchFolder();
const newFolder = () => mkdtempSync(join(scratch, "folder-"));
const FILES = Object.entries({
  "bin/coli": "script",
  "libexec/engine": "x".repeat(512),
  "share/bin/empty": "",
  "share/größe 模型.json": "{}",
  [`share/${"long-".repeat(40)}/${"name-".repeat(30)}.txt`]: "deep",
});

function tree(files = FILES) {
  const parent = newFolder();
  for (const [path, text] of files) put(parent, `top/${path}`, text);
  return parent;
}

async function packed(parent: string, ending: string) {
  const file = join(newFolder(), `archive.${ending}`);
  await pack(parent, "top", file);
  return file;
}

afterEach(() => vi.unstubAllEnvs());

describe.each([
  { ending: "tar.gz", tool: "tar", flags: "-xzf" },
  { ending: "zip", tool: "unzip", flags: "-q" },
])("a $ending", ({ ending, tool, flags }) => {
  function expectCopy(into: string, parent: string) {
    expect(treeOf(into)).toEqual(treeOf(parent));
    const executable = FILES.filter(([path]) => statSync(join(into, "top", path)).mode & 0o100);
    expect(executable.map(([path]) => path)).toEqual(["bin/coli", "libexec/engine"]);
  }

  test("unpacks to the same files, with modes by role", async () => {
    const [parent, into] = [tree(), join(newFolder(), "new")];
    await unpack(await packed(parent, ending), into);
    expectCopy(into, parent);
  });

  test.skipIf(!isOnPath(tool))(`is read by the system's ${tool}`, async () => {
    const [parent, into] = [tree(), newFolder()];
    const result = await execute(tool, [flags, await packed(parent, ending)], {
      root: into,
      env: { LC_ALL: "C.UTF-8" },
    });
    expect(result).toMatchObject({ status: 0, stderr: "" });
    expectCopy(into, parent);
  });

  // The second is 02:30 UTC on a day when New York's clocks skip that hour.
  test.each(["", "1710037800", "0"])("with the epoch %j ignores order, modes, times and zone", async (epoch) => {
    vi.stubEnv("SOURCE_DATE_EPOCH", epoch);
    vi.stubEnv("TZ", "Asia/Kathmandu");
    const first = await packed(tree(), ending);
    const other = tree(FILES.toReversed());
    for (const [path] of FILES) {
      chmodSync(join(other, "top", path), 0o700);
      utimesSync(join(other, "top", path), 12345, 12345);
    }
    vi.stubEnv("TZ", "America/New_York");
    expect(sha256Of(await packed(other, ending))).toBe(sha256Of(first));
    expect(new Date(0).getTimezoneOffset()).toBe(300);
    vi.stubEnv("SOURCE_DATE_EPOCH", "1600000000");
    expect(sha256Of(await packed(other, ending))).not.toBe(sha256Of(first));
  });

  test("keeps names and contents of any length", async () => {
    const name = fc.string({ unit: fc.constantFrom("a", "é", " ", "模"), minLength: 1, maxLength: 80, size: "max" });
    const contents = fc.uint8Array({ maxLength: 1100, size: "max" });
    const property = fc.asyncProperty(name, name, contents, async (folder, file, data) => {
      const [parent, into] = [newFolder(), newFolder()];
      mkdirSync(join(parent, "top", folder), { recursive: true });
      writeFileSync(join(parent, "top", folder, file), data);
      await unpack(await packed(parent, ending), into);
      expect(treeOf(into)).toEqual(treeOf(parent));
    });
    await fc.assert(property, { seed: 4, numRuns: 40 });
  });

  test("that is cut short is refused", async () => {
    const file = await packed(tree(), ending);
    writeFileSync(file, readFileSync(file).subarray(0, 200));
    await expect(unpack(file, newFolder())).rejects.toThrow(`Cannot unpack ${file}`);
  });
});

test("a tar.gz names no owner, system or time of packing", async () => {
  vi.stubEnv("SOURCE_DATE_EPOCH", "");
  const file = await packed(tree(), "tar.gz");
  const stamps = new Set();
  await list({
    file,
    onReadEntry: ({ uid, gid, uname, mtime }) => stamps.add(`${uid} ${gid} ${uname || "-"} ${mtime?.toISOString()}`),
  });
  expect([...stamps]).toEqual(["0 0 - 2000-01-01T00:00:00.000Z"]);
  expect([...readFileSync(file).subarray(3, 10)]).toEqual([0, 0, 0, 0, 0, 0, 255]);
});

test.each(["yesterday", "-1", "1.5", "1700000000000"])("SOURCE_DATE_EPOCH=%s is refused", async (epoch) => {
  vi.stubEnv("SOURCE_DATE_EPOCH", epoch);
  await expect(packed(tree(), "zip")).rejects.toThrow(`SOURCE_DATE_EPOCH is "${epoch}"`);
});

test("another ending is refused", async () => {
  await expect(packed(tree(), "7z")).rejects.toThrow("must end in .tar.gz or .zip");
});

test("a zip can't write outside the folder", async () => {
  const folder = newFolder();
  writeFileSync(join(folder, "bad.zip"), zipSync({ "../outside": new Uint8Array(1) }));
  await expect(unpack(join(folder, "bad.zip"), join(folder, "into"))).rejects.toThrow("outside its folder");
  expect(existsSync(join(folder, "outside"))).toBe(false);
});
