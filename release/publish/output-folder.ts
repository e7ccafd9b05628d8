// Files wait in a scratch folder until the release has succeeded, so a failure leaves the output folder as it was.
import { accessSync, constants, existsSync, mkdtempSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { discardingAfter, writeAtomically } from "../../launcher/files.ts";

function requireWritable(out: string): void {
  let existing = out;
  while (!existsSync(existing)) existing = dirname(existing);
  try {
    if (!statSync(existing).isDirectory()) throw new Error(`${existing} is not a folder`);
    accessSync(existing, constants.W_OK);
  } catch (error) {
    throw new Refusal(`Cannot write to ${out} (${messageOf(error)}). Choose another --out.`);
  }
}

export function withStaging<Result>(out: string, use: (staging: string) => Promise<Result>): Promise<Result> {
  requireWritable(out);
  const staging = mkdtempSync(join(tmpdir(), "coli-publish-"));
  return discardingAfter(staging, () => use(staging));
}

/** Answers the files' new paths. */
export function deliver(files: readonly string[], out: string): string[] {
  return files.map((file) => {
    writeAtomically(join(out, basename(file)), readFileSync(file));
    return join(out, basename(file));
  });
}
