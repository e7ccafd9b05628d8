// Reads PE32+, the format of 64-bit Windows.
import { architectureName, atAddress, type Binary, Malformed, type Mapping, type Region } from "./binary.ts";

const MACHINES = { x86_64: 0x8664, aarch64: 0xaa64 };
const PE_SIGNATURE = 0x4550;
const PE32_PLUS = 0x20b;
const FILE = { EXECUTABLE_IMAGE: 0x2, DLL: 0x2000 };

/** The data directories that name libraries: imports, and imports that are delayed until their first call. */
const IMPORT_TABLES = [
  { name: "the import table", directory: 1, entryBytes: 20, nameAt: 12 },
  { name: "the delay import table", directory: 13, entryBytes: 32, nameAt: 4 },
];

function importedLibraries(optional: Region, sections: readonly Mapping[]): string[] {
  const libraries = [];
  for (const { name, directory, entryBytes, nameAt } of IMPORT_TABLES) {
    const address = directory < optional.u32(108) ? optional.u32(112 + 8 * directory) : 0;
    if (address === 0) continue;
    for (const entry of atAddress(sections, name, address).records(name, 0, entryBytes)) {
      if (entry.u32(nameAt) === 0) break;
      libraries.push(atAddress(sections, "a library's name", entry.u32(nameAt)).text(0));
    }
  }
  return libraries;
}

export function readPe(file: Region): Binary {
  const start = file.part("the DOS header", 0, 64).u32(60);
  const header = file.part("the PE header", start, 24);
  if (header.u32(0) !== PE_SIGNATURE) throw new Malformed("no PE header follows its DOS header");
  const optional = file.part("the optional header", start + header.size, header.u16(20));
  if (optional.u16(0) !== PE32_PLUS) {
    throw new Malformed(`its optional header is of kind 0x${optional.u16(0).toString(16)}, not the 64-bit 0x20b`);
  }
  const table = file.records("the table of sections", start + header.size + optional.size, 40, header.u16(6));
  const sections = [...table].map((entry) => ({
    address: entry.u32(12),
    content: file.part("a section", entry.u32(20), entry.u32(16)),
  }));
  return {
    architecture: architectureName(MACHINES, header.u16(4)),
    executable: (header.u16(22) & (FILE.EXECUTABLE_IMAGE | FILE.DLL)) === FILE.EXECUTABLE_IMAGE,
    // Windows ignores the case of a library's name.
    libraries: importedLibraries(optional, sections).map((library) => library.toLowerCase()),
    searchPaths: [],
  };
}
