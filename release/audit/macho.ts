// Reads a 64-bit Mach-O file of one architecture.
import { architectureName, type Binary, Malformed, type Region } from "./binary.ts";

const MACHINES = { x86_64: 0x01000007, aarch64: 0x0100000c };
const MH_EXECUTE = 2;
const PLATFORM_MACOS = 1;
const LC = {
  LOAD_DYLIB: 0xc,
  LOAD_DYLINKER: 0xe,
  SEGMENT_64: 0x19,
  CODE_SIGNATURE: 0x1d,
  LAZY_LOAD_DYLIB: 0x20,
  VERSION_MIN_MACOSX: 0x24,
  DYLD_ENVIRONMENT: 0x27,
  BUILD_VERSION: 0x32,
  LOAD_WEAK_DYLIB: 0x80000018,
  RPATH: 0x8000001c,
  REEXPORT_DYLIB: 0x8000001f,
  LOAD_UPWARD_DYLIB: 0x80000023,
};

function loadCommands(table: Region, count: number): Region[] {
  const commands = [];
  for (let offset = 0; commands.length < count; ) {
    const size = table.u32(offset + 4);
    if (size < 8) throw new Malformed(`a load command has ${size} bytes, fewer than its own header`);
    commands.push(table.part("a load command", offset, size));
    offset += size;
  }
  return commands;
}

/** 16 bits of major version, then 8 each of minor and patch. */
function versionText(packed: number): string {
  const patch = packed & 0xff;
  return `${packed >>> 16}.${(packed >>> 8) & 0xff}${patch ? `.${patch}` : ""}`;
}

export function readMachO(file: Region): Binary {
  const header = file.part("the Mach-O header", 0, 32);
  const commands = loadCommands(file.part("the table of load commands", header.size, header.u32(20)), header.u32(16));
  const ofType = (...types: number[]): Region[] => commands.filter((command) => types.includes(command.u32(0)));
  const names = (...types: number[]): string[] => ofType(...types).map((command) => command.text(command.u32(8)));
  // Notices a file that was cut short.
  for (const segment of ofType(LC.SEGMENT_64)) file.part("a segment", segment.u64(40), segment.u64(48));

  const minimums = [
    ...ofType(LC.BUILD_VERSION).flatMap((command) => (command.u32(8) === PLATFORM_MACOS ? [command.u32(12)] : [])),
    ...ofType(LC.VERSION_MIN_MACOSX).map((command) => command.u32(8)),
  ];
  const minimum = minimums.sort((a, b) => a - b).at(-1);
  const [signature] = ofType(LC.CODE_SIGNATURE);
  return {
    architecture: architectureName(MACHINES, header.u32(4)),
    executable: header.u32(12) === MH_EXECUTE,
    loader: names(LC.LOAD_DYLINKER)[0],
    libraries: names(LC.LOAD_DYLIB, LC.LOAD_WEAK_DYLIB, LC.REEXPORT_DYLIB, LC.LAZY_LOAD_DYLIB, LC.LOAD_UPWARD_DYLIB),
    searchPaths: names(LC.RPATH, LC.DYLD_ENVIRONMENT),
    minimumMacos: minimum === undefined ? undefined : versionText(minimum),
    signature: signature && { offset: signature.u32(8), size: signature.u32(12) },
  };
}
