import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { executableName, hostPlatform } from "../../launcher/families.ts";
import { PLATFORMS } from "../../launcher/family-table.ts";
import { auditArchiveFolder, auditBinary } from "../../release/audit/index.ts";
import { binaryFor, buildVersion, elf, machO, pe, versionMin } from "./audit-binaries.ts";

const scratch = mkdtempSync(join(tmpdir(), "coli audit é-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const audit = (bytes, target, rules = {}) => auditBinary(bytes, { target, portable: true, buildPaths: [], ...rules });
const problems = (target, options, rules = {}) => audit(binaryFor(target, options), target, rules).problems;
const saying = (...texts) => texts.map((text) => expect.stringContaining(text));
const needing = (version) => ({ versions: { "libc.so.6": ["GLIBC_2.3"], "libm.so.6": ["GLIBC_2.4", version] } });

describe("a binary", () => {
  test("has facts in plain JSON", () => {
    expect(audit(elf(), "linux-x64").facts).toStrictEqual({
      format: "ELF64",
      architecture: "x86_64",
      libraries: ["libc.so.6"],
      glibc: "2.17",
    });
    expect(audit(pe(), "windows-x64").facts).toStrictEqual({
      format: "PE32+",
      architecture: "x86_64",
      libraries: ["api-ms-win-crt-stdio-l1-1-0.dll", "kernel32.dll"],
    });
    expect(audit(machO(), "macos-arm64").facts).toStrictEqual({
      format: "Mach-O 64",
      architecture: "aarch64",
      libraries: ["/usr/lib/libSystem.B.dylib"],
      minimum_macos: "11.0",
      signature: "ad-hoc",
    });
  });

  test.each(PLATFORMS)("for %s passes there and nowhere else", (built) => {
    expect(PLATFORMS.filter((target) => audit(binaryFor(built), target).problems.length === 0)).toEqual([built]);
  });

  test.each([
    ["linux-x64", { machine: 243 }, "is built for machine 0xf3; linux-x64 needs x86_64"],
    ["linux-x64", { loader: "" }, "is a library"],
    ["linux-x64", { type: 1 }, "an object file"],
    ["linux-x64", { type: 2, loader: "" }, "has no loader"],
    ["linux-arm64", { loader: "/opt/ld.so" }, "/opt/ld.so; linux-arm64 needs /lib/ld-linux-aarch64.so.1"],
    ["linux-x64", { libraries: ["libc.so.6", "libgomp.so.1"] }, "links libgomp.so.1; linux-x64 allows only libc.so.6"],
    ["linux-x64", { libraries: ["/opt/libc.so.6"] }, "links /opt/libc.so.6"],
    ["linux-x64", { tagged: [[0x6ffffefc, "libwatch.so"]] }, "links libwatch.so"],
    ["linux-x64", { tagged: [[15, "$ORIGIN"]] }, '(rpath) "$ORIGIN"'],
    ["linux-x64", { tagged: [[29, "/opt/lib"]] }, '(rpath) "/opt/lib"'],
    ["linux-x64", needing("GLIBC_2.18"), "needs glibc 2.18; the newest allowed is 2.17"],
    ["linux-x64", needing("GLIBC_2.100"), "needs glibc 2.100"],
    ["linux-x64", needing("GLIBC_2.17.1"), "needs glibc 2.17.1"],
    ["linux-x64", needing("GLIBC_PRIVATE"), "GLIBC_PRIVATE"],
    ["linux-x64", needing("GLIBC_ABI_DT_RELR"), "GLIBC_ABI_DT_RELR"],
    ["windows-x64", { machine: 0xaa64 }, "is built for aarch64"],
    ["windows-x64", { magic: 0x10b }, "not the 64-bit"],
    ["windows-x64", { flags: 0x2022 }, "is a library"],
    ["windows-x64", { libraries: ["kernel32.dll", "libwinpthread-1.dll"] }, "links libwinpthread-1.dll"],
    ["windows-x64", { libraries: ["api-ms-win-core-synch-l1-2-0.dll"] }, "links api-ms-win-core"],
    ["windows-x64", { delayed: ["kernel32.dll", "USER32.dll"] }, "links user32.dll"],
    ["macos-x64", { type: 6 }, "is a library"],
    ...[0xc, 0x20, 0x80000018, 0x8000001f, 0x80000023].map((command) => [
      "macos-x64",
      { tagged: [[command, "/usr/lib/libz.1.dylib"]] },
      "links /usr/lib/libz.1.dylib",
    ]),
    ["macos-x64", { tagged: [[0x8000001c, "@loader_path"]] }, '(rpath) "@loader_path"'],
    ["macos-x64", { version: buildVersion(0x0b0001) }, "needs macOS 11.0.1; the newest allowed is 11.0"],
    ["macos-x64", { version: versionMin(0x0c0300) }, "needs macOS 12.3"],
    ["macos-x64", { version: buildVersion(0x0b0000, 2) }, "names no minimum macOS"],
    ["macos-arm64", { signature: null }, "has no code signature"],
    ["macos-arm64", { signature: { flags: 0x20000 } }, "lacks the ad-hoc flag"],
    ["macos-x64", { signature: { flags: 0 } }, "lacks the ad-hoc flag"],
    ["macos-arm64", { signature: { covered: 1000 } }, "covers 1000 of the 1040 bytes"],
    ["macos-arm64", { signature: { pages: 1 }, data: Buffer.alloc(5000) }, "1 hashes for 2 pages"],
  ])("%# for %s is refused", (target, options, problem) => {
    expect(problems(target, options)).toEqual(saying(problem));
  });

  test("may be older than the floor", () => {
    expect(problems("linux-x64", needing("GLIBC_2.9"))).toEqual([]);
    expect(problems("macos-x64", { version: versionMin(0x0a0f00) })).toEqual([]);
  });

  test("of the local compiler has floors as facts, and every other rule", () => {
    const local = { portable: false };
    expect(audit(elf(needing("GLIBC_2.38")), "linux-x64", local)).toMatchObject({
      facts: { glibc: "2.38" },
      problems: [],
    });
    expect(audit(machO({ version: buildVersion(0x0f0200) }), "macos-arm64", local)).toMatchObject({
      facts: { minimum_macos: "15.2" },
      problems: [],
    });
    expect(problems("linux-x64", needing("GLIBC_ABI_DT_RELR"), local)).toEqual([]);
    expect(problems("linux-x64", needing("GLIBC_PRIVATE"), local)).toEqual(saying("GLIBC_PRIVATE"));
    expect(problems("linux-x64", { libraries: ["libz.so.1"] }, local)).toEqual(saying("links libz.so.1"));
  });

  test("breaks its signature by a change to any page or signed part, or by growing", () => {
    const signed = machO({ data: Buffer.alloc(9000) });
    const changedAt = (offset) => audit(Buffer.from(signed).fill(1, offset, offset + 1), "macos-arm64");
    expect(audit(signed, "macos-arm64").problems).toEqual([]);
    for (const offset of [1000, 4095, 4096, 8192, 10031]) {
      expect(changedAt(offset)).toMatchObject({
        facts: { signature: "invalid" },
        problems: saying(`page ${offset >> 12} has changed`),
      });
    }
    expect(changedAt(signed.length - 1).problems).toEqual(saying("part 2 has changed"));
    expect(audit(Buffer.concat([signed, Buffer.alloc(3)]), "macos-arm64").problems).toEqual(saying("3 unsigned bytes"));
  });
});

describe("build paths", () => {
  const leaks = (data, ...buildPaths) => problems("linux-x64", { data }, { buildPaths });

  test.each([
    ["/home/me/coli", "/home/me/coli"],
    ["/home/me/coli/", "-I/home/me/coli/native"],
    ["/app", "/app/native"],
    ["/tmp", "file:///tmp/coli-release-x"],
    ["/home/zoë/c++ (1)", "/home/zoë/c++ (1)/build"],
    ["/home/zoë/my coli", "/home/zoe\u0308/my coli/build"],
    ["/home/zoë/my coli", "file:///home/zo%C3%AB/my%20coli/build"],
    ["C:\\Users\\me", "c:/users/me/coli"],
    ["C:\\Users\\me", '"C:\\\\Users\\\\me\\\\coli"'],
  ])("%s is found in %s, in UTF-8 and UTF-16", (folder, text) => {
    const wide = Buffer.from(`\0${text}\0`, "utf16le");
    for (const data of [`\0${text}\0`, wide, Buffer.concat([Buffer.of(0), wide])]) {
      expect(leaks(data, folder)).toEqual(saying(`nothing may name ${folder}`));
    }
  });

  test("a short one gives no alarm on a program's own strings", () => {
    const own = [
      "/proc/self/status",
      "/sys/fs/cgroup",
      "/dev/null",
      "/usr/bin/vm_stat",
      "#!/usr/bin/env node",
      "/tmp",
      "/var/tmp/file",
      "/application/json",
      "https://example.org/app/page",
      "native/runtime/main.c",
      "../native/base/os.c",
      "./a/b.c",
      "/home/me/colibri",
      "%s/config.json",
    ];
    const folders = [
      "/",
      "",
      "C:\\",
      "/tmp",
      "/app",
      "/sys",
      "/proc",
      "/dev",
      "/usr",
      "/lib64",
      "/self",
      "/home/me/coli",
    ];
    expect(leaks(`\0${own.join("\0")}\0`, ...folders)).toEqual([]);
    expect(problems("macos-arm64", {}, { buildPaths: folders })).toEqual([]);
  });

  test("one inside a system folder is still found", () => {
    expect(leaks("\0/dev/shm/coli/build\0", "/dev/shm/coli")).toEqual(saying("/dev/shm/coli/build"));
  });

  test.each([
    "/else/where/main.c",
    "/my files/é/simd.h",
    "/cache/o/1f/a.o",
    "D:\\b\\a.obj",
    "C:/coli.pdb",
    "\\\\host\\share\\a.pdb",
  ])("%s is refused whatever the build paths are", (path) => {
    for (const encoding of ["utf8", "utf16le"]) {
      const data = Buffer.from(`\0${path}\0`, encoding);
      expect(problems("windows-x64", { data })).toEqual(saying(`absolute path ${JSON.stringify(path)}`));
    }
  });
});

describe("a damaged file", () => {
  test.each([
    ["", "is empty"],
    ["#!/bin/sh\n", "no known 64-bit format"],
    ["\x7fELF\x01\x01\x01", "no known 64-bit format"],
    ["MZ is not enough", "cut short or damaged"],
  ])("%j is a problem", (text, problem) => {
    expect(audit(Buffer.from(text), "linux-x64").problems).toEqual(saying(problem));
  });

  test.each(PLATFORMS)("for %s is a problem wherever it is cut", (target) => {
    const whole = binaryFor(target);
    const passing = [...whole.keys()].filter((size) => audit(whole.subarray(0, size), target).problems.length === 0);
    expect(passing).toEqual([]);
  });

  test.each(PLATFORMS)("for %s never crashes a reader", (target) => {
    const whole = binaryFor(target, { delayed: ["kernel32.dll"] });
    const fill = fc.oneof(fc.constantFrom(0, 1, 0x7f, 0x80, 0xff), fc.nat(255));
    const edit = fc.tuple(fc.nat(whole.length - 1), fc.constantFrom(1, 2, 4, 8), fill);
    fc.assert(
      fc.property(
        fc.array(edit, { minLength: 1, maxLength: 6 }),
        fc.option(fc.nat(whole.length), { freq: 2 }),
        (edits, size) => {
          const bytes = Buffer.from(whole);
          for (const [at, width, value] of edits) bytes.subarray(at, at + width).fill(value);
          const result = audit(bytes.subarray(0, size ?? undefined), target, { buildPaths: ["/app"] });
          expect(JSON.parse(JSON.stringify(result))).toStrictEqual(result);
          if (size !== null && size < whole.length) expect(result.facts.signature).not.toBe("ad-hoc");
        },
      ),
      { seed: 4, numRuns: 3000 },
    );
  });
});

describe("a program from this machine's compiler", () => {
  function compiled(...flags) {
    const source = join(scratch, "main.c");
    writeFileSync(source, '#include <stdio.h>\nint main(void) { return puts("/proc/self/status") < 0; }\n');
    execFileSync("cc", [source, "-o", join(scratch, "main"), ...flags]);
    return audit(readFileSync(join(scratch, "main")), hostPlatform(), { portable: false, buildPaths: [scratch] });
  }

  test("passes", () => {
    const { facts, problems } = compiled("-O2");
    expect(problems).toEqual([]);
    expect(facts.libraries).toContainEqual(expect.stringMatching(/libc\.so|libSystem/));
    expect(facts.glibc ?? facts.minimum_macos).toMatch(/^\d+\.\d+/);
  });

  test("fails with debug information or an rpath", () => {
    expect(compiled("-g").problems).toContainEqual(expect.stringContaining(`nothing may name ${scratch}`));
    expect(compiled("-Wl,-rpath,/opt/lib").problems).toEqual(saying('(rpath) "/opt/lib"'));
  });
});

describe("an archive's folder", () => {
  const engines = ["one", "two"].map((id) => ({ id, binary: `coli-${id}` }));

  function staged(target = "linux-x64") {
    const folder = mkdtempSync(join(scratch, "folder-"));
    const put = (path, content, mode = 0o644) => {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content, { mode });
    };
    put("bin/coli", "#!/usr/bin/env node\n");
    for (const { binary } of engines) {
      put(`libexec/${executableName(binary, target)}`, binaryFor(target), target === "windows-x64" ? 0o644 : 0o755);
    }
    const check = (name = "zig") =>
      auditArchiveFolder(folder, { target, engines, compiler: { name } }, ["/home/me/coli"]);
    return { folder, put, check };
  }

  test.each(PLATFORMS)("for %s passes, with the facts of each engine", (target) => {
    const { facts } = audit(binaryFor(target), target);
    const binaries = engines.map(({ binary }) => [`libexec/${executableName(binary, target)}`, facts]);
    expect(staged(target).check()).toEqual({ binaries: Object.fromEntries(binaries), problems: [] });
  });

  test("holds exactly the plan's engines", () => {
    const { folder, put, check } = staged();
    rmSync(join(folder, "libexec/coli-two"));
    put("libexec/.DS_Store", "");
    expect(check().problems).toEqual(
      saying("libexec/coli-two is missing; the family two", ".DS_Store is not in the plan"),
    );
    rmSync(join(folder, "libexec"), { recursive: true });
    expect(check().problems).toEqual(saying("coli-one is missing", "coli-two is missing"));
    rmSync(folder, { recursive: true });
    expect(check().problems).toEqual(saying("is not a folder"));
  });

  test("holds them as executable files", () => {
    const { folder, check } = staged();
    chmodSync(join(folder, "libexec/coli-one"), 0o644);
    rmSync(join(folder, "libexec/coli-two"));
    symlinkSync("coli-one", join(folder, "libexec/coli-two"));
    expect(check().problems).toEqual(saying("coli-one has the mode 644", "coli-two is a link"));
  });

  test("is held to the floors only when zig built it", () => {
    const { put, check } = staged();
    put("libexec/coli-two", elf(needing("GLIBC_2.34")));
    expect(check().problems).toEqual(saying("libexec/coli-two needs glibc 2.34"));
    expect(check("host").problems).toEqual([]);
  });

  test("has no build path in any other file or link", () => {
    const { folder, put, check } = staged();
    put("lib/node_modules/coli.cjs", 'require("/home/me/coli/launcher")');
    symlinkSync("/home/me/coli/families", join(folder, "share"));
    expect(check().problems).toEqual(
      saying('coli.cjs holds the build path "/home/me/coli/launcher"', "share holds the build path"),
    );
  });
});
