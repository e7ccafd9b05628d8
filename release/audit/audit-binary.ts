import type { Platform } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import { type Binary, type Format, Malformed, Region } from "./binary.ts";
import { readElf } from "./elf.ts";
import { readMachO } from "./macho.ts";
import { buildPathProblems, readings, sourcePathProblems } from "./paths.ts";
import { readPe } from "./pe.ts";
import { allowedOn, floorProblems, linkProblems, newestGlibc } from "./rules.ts";
import { signatureFault } from "./signature.ts";

export interface AuditRules {
  readonly target: Platform;
  /** False for a build by the local compiler, which may need a glibc or macOS as new as its own machine's. */
  readonly portable: boolean;
  /** Absolute folders of the build machine. */
  readonly buildPaths: readonly string[];
}

/** Plain JSON, for the manifest. */
export interface BinaryFacts {
  readonly format: Format | "unknown";
  readonly architecture: string;
  readonly libraries: readonly string[];
  /** The newest version that it needs. */
  readonly glibc?: string;
  readonly minimum_macos?: string;
  /** Mach-O only. */
  readonly signature?: "ad-hoc" | "invalid" | "none";
}

export interface BinaryAudit {
  readonly facts: BinaryFacts;
  /** Each reads on from the file's name. */
  readonly problems: string[];
}

/** The magic is in hex. ELF's includes the bytes that say 64-bit and little-endian. */
const READERS: readonly { format: Format; magic: string; read: (file: Region) => Binary }[] = [
  { format: "ELF64", magic: "7f454c460201", read: readElf },
  { format: "PE32+", magic: "4d5a", read: readPe },
  { format: "Mach-O 64", magic: "cffaedfe", read: readMachO },
];

function unreadable(problem: string): BinaryAudit {
  return { facts: { format: "unknown", architecture: "unknown", libraries: [] }, problems: [problem] };
}

function judge(file: Region, format: Format, binary: Binary, rules: AuditRules): BinaryAudit {
  const { target, portable, buildPaths } = rules;
  const glibc = newestGlibc(binary);
  const fault = binary.signature && signatureFault(file, binary.signature);
  const facts: BinaryFacts = {
    format,
    architecture: binary.architecture,
    libraries: [...new Set(binary.libraries)].sort(),
    ...(glibc && { glibc }),
    ...(binary.minimumMacos && { minimum_macos: binary.minimumMacos }),
    ...(format === "Mach-O 64" && { signature: fault ? "invalid" : binary.signature ? "ad-hoc" : "none" }),
  };
  const wanted = allowedOn(TARGETS[target]).format;
  if (format !== wanted) return { facts, problems: [`has the format ${format}; ${target} needs ${wanted}`] };

  const problems = [...linkProblems(binary, target), ...floorProblems(binary, target, portable)];
  if (fault) problems.push(`has a bad code signature: ${fault}; only a valid ad-hoc signature is allowed`);
  if (facts.signature === "none" && TARGETS[target].processor === "aarch64") {
    problems.push(`has no code signature; ${target} needs a valid ad-hoc signature`);
  }
  const texts = readings(file.bytes);
  return { facts, problems: [...problems, ...buildPathProblems(texts, buildPaths), ...sourcePathProblems(texts)] };
}

/** Whatever the bytes are, what is wrong with them is answered and not thrown. */
export function auditBinary(bytes: Buffer, rules: AuditRules): BinaryAudit {
  const needed = `${rules.target} needs a whole ${allowedOn(TARGETS[rules.target]).format} executable`;
  if (bytes.length === 0) return unreadable(`is empty; ${needed}`);
  const start = bytes.toString("hex", 0, 8);
  const reader = READERS.find(({ magic }) => start.startsWith(magic));
  if (!reader) return unreadable(`is in no known 64-bit format (it starts with the bytes ${start}); ${needed}`);
  const file = new Region(bytes);
  try {
    return judge(file, reader.format, reader.read(file), rules);
  } catch (error) {
    if (error instanceof Malformed) return unreadable(`is cut short or damaged: ${error.message}; ${needed}`);
    throw error;
  }
}
