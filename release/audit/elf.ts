// Reads ELF64 as the loader does, by its program headers, so a binary without section headers hides nothing.
import { architectureName, atAddress, type Binary, Malformed, type Mapping, type Region } from "./binary.ts";

const MACHINES = { x86_64: 62, aarch64: 183 };
const ET = { EXEC: 2, DYN: 3 };
const PT = { LOAD: 1, DYNAMIC: 2, INTERP: 3 };
const DT = {
  NULL: 0,
  NEEDED: 1,
  STRTAB: 5,
  RPATH: 15,
  RUNPATH: 29,
  DEPAUDIT: 0x6ffffefb,
  AUDIT: 0x6ffffefc,
  FLAGS_1: 0x6ffffffb,
  VERNEED: 0x6ffffffe,
  AUXILIARY: 0x7ffffffd,
  FILTER: 0x7fffffff,
};
const DF_1_PIE = 0x08000000;
const PROGRAM_HEADER_BYTES = 56;

function dynamicEntries(segment: Region): { tag: number; value: number }[] {
  const entries = [];
  for (const entry of segment.records("the dynamic table", 0, 16)) {
    if (entry.u64(0) === DT.NULL) break;
    entries.push({ tag: entry.u64(0), value: entry.u64(8) });
  }
  return entries;
}

/** Records of 16 bytes that end in the distance to the next, or in 0. Each comes with all that follows it. */
function* chain(first: Region): Generator<Region> {
  for (let record = first; ; record = record.part(first.name, record.u32(12))) {
    yield record;
    if (record.u32(12) === 0) return;
  }
}

/** The table is a chain of libraries, each with a chain of versions. Answers the offsets of their names. */
function versionNames(table: Region): number[] {
  const names = [];
  for (const library of chain(table)) {
    for (const version of chain(library.part(table.name, library.u32(8)))) {
      if (names.push(version.u32(8)) > table.size / 16) throw new Malformed(`the entries of ${table.name} overlap`);
    }
  }
  return names;
}

export function readElf(file: Region): Binary {
  const header = file.part("the ELF header", 0, 64);
  const headerCount = header.u16(56);
  if (headerCount > 0 && header.u16(54) !== PROGRAM_HEADER_BYTES) {
    throw new Malformed(`a program header has ${header.u16(54)} bytes instead of ${PROGRAM_HEADER_BYTES}`);
  }
  // They come last, so this notices a file that was cut short.
  file.part("the table of sections", header.u64(40), header.u16(58) * header.u16(60));
  const segments = [...file.records("the table of segments", header.u64(32), PROGRAM_HEADER_BYTES, headerCount)]
    .filter((entry) => entry.u64(32) > 0)
    .map((entry) => ({
      type: entry.u32(0),
      address: entry.u64(16),
      content: file.part("a segment", entry.u64(8), entry.u64(32)),
    }));
  const ofType = (wanted: number): Mapping[] => segments.filter(({ type }) => type === wanted);
  const loaded = ofType(PT.LOAD);
  const [dynamic, secondDynamic] = ofType(PT.DYNAMIC);
  if (secondDynamic) throw new Malformed("it has two dynamic tables");

  const entries = dynamic ? dynamicEntries(dynamic.content) : [];
  const values = (...tags: number[]): number[] =>
    entries.filter(({ tag }) => tags.includes(tag)).map(({ value }) => value);
  const [strings] = values(DT.STRTAB);
  const name = (offset: number): string => {
    if (strings === undefined) throw new Malformed("its dynamic table has no string table");
    return atAddress(loaded, "the string table", strings).text(offset);
  };

  const loader = ofType(PT.INTERP)[0]?.content.text(0);
  const positionIndependent = loader !== undefined || values(DT.FLAGS_1).some((flags) => flags & DF_1_PIE);
  return {
    architecture: architectureName(MACHINES, header.u16(18)),
    executable: header.u16(16) === ET.EXEC || (header.u16(16) === ET.DYN && positionIndependent),
    loader,
    libraries: values(DT.NEEDED, DT.AUDIT, DT.DEPAUDIT, DT.AUXILIARY, DT.FILTER).map(name),
    searchPaths: values(DT.RPATH, DT.RUNPATH).map(name),
    symbolVersions: values(DT.VERNEED)
      .flatMap((address) => versionNames(atAddress(loaded, "the version table", address)))
      .map(name),
  };
}
