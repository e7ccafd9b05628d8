// Assembles the smallest binaries that have the headers and tables the audit reads. They hold no code.
import { createHash } from "node:crypto";
import { TARGETS } from "../../workspace/targets.ts";

const word =
  (size, write) =>
  (...values) =>
    Buffer.concat(
      values.map((value) => {
        const bytes = Buffer.alloc(size);
        write(bytes, value);
        return bytes;
      }),
    );
const u16 = word(2, (bytes, value) => bytes.writeUInt16LE(value));
const u32 = word(4, (bytes, value) => bytes.writeUInt32LE(value));
const u64 = word(8, (bytes, value) => bytes.writeBigUInt64LE(BigInt(value)));
const big32 = word(4, (bytes, value) => bytes.writeUInt32BE(value));
const join = (...parts) => Buffer.concat(parts.flat().map((part) => Buffer.from(part)));
const padded = (bytes, multiple) => Buffer.concat([bytes], Math.ceil(bytes.length / multiple) * multiple);

/** Bytes that grow at the end. `add` answers where a part will be, counting from `start`. */
function heap(start) {
  let bytes = Buffer.alloc(0);
  const add = (part) => {
    const at = start + bytes.length;
    bytes = join(bytes, part);
    return at;
  };
  return { bytes: () => bytes, add };
}

/** `tagged` are further dynamic entries with a name, as [tag, name]. */
export function elf({
  arm = false,
  machine = arm ? 183 : 62,
  type = 3,
  loader = arm ? "/lib/ld-linux-aarch64.so.1" : "/lib64/ld-linux-x86-64.so.2",
  libraries = ["libc.so.6"],
  versions = { "libc.so.6": ["GLIBC_2.2.5", "GLIBC_2.17", "GLIBC_2.9"] },
  tagged = [],
  data = "",
} = {}) {
  const base = 0x400000;
  const start = 64 + 3 * 56;
  const body = heap(start);
  const name = (text) => body.add(`${text}\0`) - start;
  body.add("\0");
  const loaderAt = body.add(`${loader}\0`);
  const needs = Object.entries(versions).map(([library, names], index, all) =>
    join(
      u16(1, names.length),
      u32(name(library), 16, index + 1 < all.length ? 16 + 16 * names.length : 0),
      names.map((version, at) => u32(0, 0, name(version), at + 1 < names.length ? 16 : 0)),
    ),
  );
  const dynamic = join(
    [...libraries.map((library) => [1, library]), ...tagged].map(([tag, text]) => u64(tag, name(text))),
    u64(5, base + start),
    needs.length > 0 ? u64(0x6ffffffe, base + body.add(join(needs)), 0x6fffffff, needs.length) : [],
    u64(0, 0),
  );
  const dynamicAt = body.add(dynamic);
  body.add(data);
  const segment = (kind, at, size) => join(u32(kind, 4), u64(at, base + at, base + at, size, size, 1));
  return join(
    padded(join("\x7fELF\x02\x01\x01"), 16),
    [u16(type, machine), u32(1), u64(0, 64, 0), u32(0), u16(64, 56, 3, 64, 0, 0)],
    segment(loader ? 3 : 0, loaderAt, loader.length + 1),
    segment(1, 0, start + body.bytes().length),
    segment(2, dynamicAt, dynamic.length),
    body.bytes(),
  );
}

export function pe({
  machine = 0x8664,
  magic = 0x20b,
  flags = 0x22,
  libraries = ["KERNEL32.dll", "api-ms-win-crt-stdio-l1-1-0.dll"],
  delayed = [],
  data = "",
} = {}) {
  const address = 0x3000;
  const body = heap(address);
  const imports = join(
    libraries.map((library) => u32(0, 0, 0, body.add(`${library}\0`), 0)),
    Buffer.alloc(20),
  );
  const delays = join(
    delayed.map((library) => u32(1, body.add(`${library}\0`), 0, 0, 0, 0, 0, 0)),
    Buffer.alloc(32),
  );
  const directories = Buffer.alloc(16 * 8);
  u32(body.add(imports), imports.length).copy(directories, 8);
  if (delayed.length > 0) u32(body.add(delays), delays.length).copy(directories, 13 * 8);
  body.add(data);
  const size = body.bytes().length;
  const headers = join(
    [padded(join("MZ"), 60), u32(64)],
    ["PE\0\0", u16(machine, 1), u32(0, 0, 0), u16(240, flags)],
    [padded(u16(magic), 108), u32(16), directories],
    [".rdata\0\0", u32(size, address, size, 512, 0, 0, 0, 0x40000040)],
  );
  return join(padded(headers, 512), body.bytes());
}

const REQUIREMENTS = big32(0xfade0c01, 12, 0);

function sign(code, { flags = 0x20002, covered = code.length, pages = Math.ceil(covered / 4096) }) {
  const sha256 = (bytes) => createHash("sha256").update(bytes).digest();
  const hashes = Array.from({ length: pages }, (_, page) => sha256(code.subarray(page * 4096, (page + 1) * 4096)));
  const directory = join(
    big32(0xfade0c02, 48 + 32 * (2 + pages), 0x20001, flags, 48 + 2 * 32, 44, 2, pages, covered),
    [Buffer.of(32, 2, 0, 12), big32(0), "app\0"],
    [sha256(REQUIREMENTS), Buffer.alloc(32)],
    hashes,
  );
  const end = 28 + directory.length;
  return join(big32(0xfade0cc0, end + REQUIREMENTS.length, 2, 0, 28, 2, end), directory, REQUIREMENTS);
}

/** `tagged` are further load commands with a name, as [command, name]. `signature` has the options of `sign`. */
export function machO({
  arm = true,
  type = 2,
  libraries = ["/usr/lib/libSystem.B.dylib"],
  tagged = [],
  version = buildVersion(0x0b0000),
  signature = arm ? {} : null,
  data = "",
} = {}) {
  const named = ([command, text]) => {
    const name = padded(join(`${text}\0`), 8);
    return join(u32(command, 24 + name.length, 24, 0, 0, 0), name);
  };
  const content = padded(join(data, "\0"), 16);
  const codeBytes = 1024 + content.length;
  const signatureBytes = signature ? sign(Buffer.alloc(codeBytes), signature).length : 0;
  const commands = [
    join(u32(0x19, 72), padded(join("__TEXT"), 16), u64(0, codeBytes, 0, codeBytes + signatureBytes), u32(5, 5, 0, 0)),
    version,
    ...[[0xe, "/usr/lib/dyld"], ...libraries.map((library) => [0xc, library]), ...tagged].map(named),
    ...(signature ? [u32(0x1d, 16, codeBytes, signatureBytes)] : []),
  ];
  const header = u32(0xfeedfacf, arm ? 0x0100000c : 0x01000007, 0, type, commands.length, join(commands).length, 0, 0);
  const code = join(padded(join(header, commands), 1024), content);
  return signature ? join(code, sign(code, signature)) : code;
}

/** LC_BUILD_VERSION, and the older LC_VERSION_MIN_MACOSX. */
export const buildVersion = (packed, platform = 1) => u32(0x32, 24, platform, packed, 0x1a0000, 0);
export const versionMin = (packed) => u32(0x24, 16, packed, 0x1a0000);

/** A binary that passes on `target`, but for `options`. */
export function binaryFor(target, options = {}) {
  const { system, processor } = TARGETS[target];
  return { Linux: elf, Windows: pe, Darwin: machO }[system]({ arm: processor === "aarch64", ...options });
}
