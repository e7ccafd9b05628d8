// What the readers of the three formats share.

export type Format = "ELF64" | "PE32+" | "Mach-O 64";

/** What a binary asks of the system that loads it. */
export interface Binary {
  /** "x86_64", "aarch64", or the format's number for another. */
  readonly architecture: string;
  /** False for a library or an object file. */
  readonly executable: boolean;
  readonly loader?: string;
  readonly libraries: readonly string[];
  /** Where it tells the loader to look for libraries. */
  readonly searchPaths: readonly string[];
  /** ELF: the versions that its imports need, such as GLIBC_2.17. */
  readonly symbolVersions?: readonly string[];
  readonly minimumMacos?: string;
  /** Mach-O: where the code signature lies in the file. */
  readonly signature?: { readonly offset: number; readonly size: number };
}

/** A file contradicts its own format. The message says where. */
export class Malformed extends Error {}

/** A named stretch of a file. Reading outside it throws `Malformed`. Numbers are little-endian unless they say so. */
export class Region {
  constructor(
    readonly bytes: Buffer,
    readonly name = "the file",
  ) {}

  get size(): number {
    return this.bytes.length;
  }

  part(name: string, offset: number, size = Math.max(0, this.size - offset)): Region {
    if (offset < 0 || size < 0 || offset + size > this.size) {
      throw new Malformed(`${name} takes ${size} bytes at offset ${offset}, but ${this.name} has ${this.size} bytes`);
    }
    return new Region(this.bytes.subarray(offset, offset + size), name);
  }

  /** `count` records of `size` bytes each. Without a count, as many as fit: the caller stops at the closing one. */
  *records(name: string, offset: number, size: number, count?: number): Generator<Region> {
    const table = this.part(name, offset, count === undefined ? undefined : count * size);
    for (let index = 0; index !== count; index++) yield table.part(`an entry of ${name}`, index * size, size);
  }

  u8(offset: number): number {
    return this.field(offset, 1).readUInt8();
  }

  u16(offset: number): number {
    return this.field(offset, 2).readUInt16LE();
  }

  u32(offset: number): number {
    return this.field(offset, 4).readUInt32LE();
  }

  u32BigEndian(offset: number): number {
    return this.field(offset, 4).readUInt32BE();
  }

  /** Rounded above 2⁵³, which is outside any file either way. */
  u64(offset: number): number {
    return Number(this.field(offset, 8).readBigUInt64LE());
  }

  /** A name that ends in a zero byte. */
  text(offset: number): string {
    const rest = this.part("a name", offset).bytes.subarray(0, 4096);
    const end = rest.indexOf(0);
    if (end < 0) throw new Malformed(`a name in ${this.name} has no end`);
    return rest.toString("utf8", 0, end);
  }

  private field(offset: number, size: number): Buffer {
    return this.part("a field", offset, size).bytes;
  }
}

/** Bytes of the file, and the address at which they are loaded. */
export interface Mapping {
  readonly address: number;
  readonly content: Region;
}

/** From `address` to the end of the mapping that holds it. */
export function atAddress(mappings: readonly Mapping[], name: string, address: number): Region {
  const mapping = mappings.find((each) => address >= each.address && address < each.address + each.content.size);
  if (!mapping) throw new Malformed(`${name} is at address 0x${address.toString(16)}, where nothing is loaded`);
  return mapping.content.part(name, address - mapping.address);
}

export function architectureName(known: Readonly<Record<string, number>>, machine: number): string {
  return Object.keys(known).find((name) => known[name] === machine) ?? `machine 0x${machine.toString(16)}`;
}
