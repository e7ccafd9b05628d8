// A release that is built but not published: `--no-publish` records it, and `--from` publishes exactly those bytes.
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { z } from "zod";
import { Refusal } from "../../launcher/errors.ts";
import { readText, writeAtomically } from "../../launcher/files.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { SUMS_FILE } from "../report.ts";

const CANDIDATE = "candidate.json";

const REBUILD = "Build it again with `coli release --no-publish`.";

const candidateSchema = z.object({
  version: z.string(),
  commit: z.string(),
  /** SHA-256 by file name. */
  files: z.record(z.string().regex(/^\w[\w.+-]*$/), z.string()),
});

type Candidate = z.infer<typeof candidateSchema>;

/** Answers the record's path. */
export function writeCandidate(folder: string, version: string, commit: string, files: readonly string[]): string {
  const digests = Object.fromEntries(files.map((file) => [basename(file), sha256(readFileSync(file))]));
  const candidate: Candidate = { version, commit, files: digests };
  writeAtomically(join(folder, CANDIDATE), `${JSON.stringify(candidate, null, 2)}\n`);
  return join(folder, CANDIDATE);
}

function readCandidate(folder: string): Candidate {
  const path = join(folder, CANDIDATE);
  try {
    return candidateSchema.parse(JSON.parse(readText(path)));
  } catch {
    throw new Refusal(`${path} is ${existsSync(path) ? "damaged" : "missing"}. ${REBUILD}`);
  }
}

/** A file's bytes, once they match the record. */
function checkedFile(folder: string, candidate: Candidate, name: string): Buffer {
  const path = join(folder, name);
  if (!Object.hasOwn(candidate.files, name) || !existsSync(path))
    throw new Refusal(`${path} is missing from the release. ${REBUILD}`);
  const bytes = readFileSync(path);
  if (sha256(bytes) !== candidate.files[name]) throw new Refusal(`${path} doesn't match its checksum. ${REBUILD}`);
  return bytes;
}

/** Copies the candidate in `from` into `to`, if it is whole and is this release. Answers the copies. */
export function copyCandidate(from: string, to: string, expected: Pick<Candidate, "version" | "commit">): string[] {
  const candidate = readCandidate(from);
  for (const field of ["commit", "version"] as const) {
    if (candidate[field] === expected[field]) continue;
    throw new Refusal(
      `${from} was built for the ${field} ${candidate[field]}, but this release is ${expected[field]}. ${REBUILD}`,
    );
  }
  const summed =
    checkedFile(from, candidate, SUMS_FILE)
      .toString()
      .match(/(?<= {2}).+/g) ?? [];
  return [...new Set([...summed, ...Object.keys(candidate.files)])].map((name) => {
    writeAtomically(join(to, name), checkedFile(from, candidate, name));
    return join(to, name);
  });
}
