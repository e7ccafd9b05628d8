// The audit against what zig really links.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { PLATFORMS } from "../../launcher/family-table.ts";
import { auditBinary } from "../../release/audit/index.ts";
import { capture } from "../../workspace/shell.ts";
import { GLIBC_FLOOR, MACOS_FLOOR, TARGETS } from "../../workspace/targets.ts";
import { requireZig } from "../../workspace/zig.ts";

const zig = requireZig(PLATFORMS).executable;
const scratch = mkdtempSync(join(tmpdir(), "coli-audit-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const HELLO = '#include <stdio.h>\nint main(void) { return puts("/proc/self/status") < 0; }\n';

async function compile(triple, code, flags, name = "main.exe") {
  const source = join(scratch, "main.c");
  writeFileSync(source, code);
  const result = await capture({ cwd: scratch })`${zig} cc -target ${triple} -O2 ${source} ${flags} -o ${name}`;
  expect(result.ok, result.stderr).toBe(true);
  return readFileSync(join(scratch, name));
}

const audit = (bytes, target, portable = true) => auditBinary(bytes, { target, portable, buildPaths: [scratch, "/"] });
const saying = (text) => expect.stringContaining(text);

describe.each(PLATFORMS)("%s", (target) => {
  const { triple, system, processor } = TARGETS[target];

  test("a stripped program passes there and nowhere else, and only when whole", async () => {
    const bytes = await compile(triple, HELLO, ["-s"]);
    const { facts, problems } = audit(bytes, target);
    expect(problems).toEqual([]);
    expect(facts.architecture).toBe(processor);
    expect(facts.libraries).toContain(
      { Linux: "libc.so.6", Windows: "kernel32.dll", Darwin: "/usr/lib/libSystem.B.dylib" }[system],
    );
    expect(PLATFORMS.filter((other) => audit(bytes, other).problems.length === 0)).toEqual([target]);
    expect(audit(bytes.subarray(0, -1), target).problems).toEqual([saying("cut short")]);
  });

  test("a stray library fails, as a dependency and as an engine", async () => {
    const name = { Linux: "libstray.so", Windows: "stray.dll", Darwin: "libstray.dylib" }[system];
    const implib = system === "Windows" ? ["-Wl,--out-implib,stray.lib"] : [];
    const library = await compile(triple, "int stray(void) { return 0; }\n", ["-s", "-shared", ...implib], name);
    expect(audit(library, target).problems).toContainEqual(saying("is a library"));
    const caller = "int stray(void);\nint main(void) { return stray(); }\n";
    const program = await compile(triple, caller, ["-s", system === "Windows" ? "stray.lib" : name]);
    expect(audit(program, target).problems).toContainEqual(expect.stringMatching(/^links \S*stray/));
  });

  test("the path of a source fails", async () => {
    const bytes = await compile(triple, HELLO.replace('"/proc/self/status"', "__FILE__"), ["-s"]);
    expect(audit(bytes, target).problems).toEqual([saying(`nothing may name ${scratch}`), saying("absolute path")]);
  });

  // Windows has no rpath, and its debug information is a file apart.
  if (system === "Windows") return;

  test("debug information fails", async () => {
    expect(audit(await compile(triple, HELLO, ["-g"]), target).problems).toContainEqual(saying("absolute path"));
  });

  test("an rpath fails", async () => {
    const bytes = await compile(triple, HELLO, ["-s", "-Wl,-rpath,/opt/lib"]);
    expect(audit(bytes, target).problems).toEqual([saying('(rpath) "/opt/lib"')]);
  });

  test("a newer system fails, unless the build is local", async () => {
    const [floor, newer] = system === "Linux" ? [GLIBC_FLOOR, "2.34"] : [MACOS_FLOOR, "14.2"];
    const bytes = await compile(triple.replace(floor, newer), HELLO, ["-s"]);
    expect(audit(bytes, target).problems).toEqual([saying(`${newer}; the newest allowed is ${floor}`)]);
    expect(audit(bytes, target, false).problems).toEqual([]);
  });
});

test("one changed byte breaks the signature of macos-arm64", async () => {
  const bytes = await compile(TARGETS["macos-arm64"].triple, HELLO, ["-s"]);
  expect(audit(bytes, "macos-arm64").facts.signature).toBe("ad-hoc");
  bytes[bytes.indexOf("/proc/self")] ^= 1;
  expect(audit(bytes, "macos-arm64").problems).toEqual([saying("has changed since it was signed")]);
});
