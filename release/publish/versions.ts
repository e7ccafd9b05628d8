import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Refusal } from "../../launcher/errors.ts";
import { discardingAfter, readJsonObject } from "../../launcher/files.ts";
import { askGit, git, isRepository, linesOf } from "./git.ts";
import { openRepository, type Repository } from "./repository.ts";
import { runSemanticRelease } from "./semantic-release.ts";

const VERSION_TAG = /^v\d+\.\d+\.\d+$/;

export const NOTHING_TO_RELEASE =
  "Nothing to release: no commit since the last release is a feat, fix, perf, revert or breaking change.";

/** The latest release that HEAD contains, or else package.json's version, with "-snapshot". */
export function snapshotVersion(root: string): string {
  const tags = isRepository(root) ? linesOf(askGit(root, ["tag", "--merged", "HEAD", "--sort=-version:refname"])) : [];
  const latest = tags.find((tag) => VERSION_TAG.test(tag))?.slice(1);
  return `${latest ?? readJsonObject(join(root, "package.json")).version ?? "0.0.0"}-snapshot`;
}

/** Even a dry run fetches and needs the right to push, so it runs in a scratch clone that is its own remote. */
export function nextVersion({ root, branch, remoteTags }: Repository): Promise<string | undefined> {
  const clone = mkdtempSync(join(tmpdir(), "coli-version-"));
  return discardingAfter(clone, async () => {
    git(root, ["clone", "--quiet", "--shared", "--no-checkout", root, clone]);
    const known = new Set(linesOf(git(clone, ["tag", "--list"])));
    for (const [tag, commit] of remoteTags) {
      // This fails for a commit that we don't have, which is no ancestor of HEAD and so has no bearing.
      if (!known.has(tag)) askGit(clone, ["update-ref", `refs/tags/${tag}`, commit]);
    }
    const result = await runSemanticRelease({ root: clone, branch, url: pathToFileURL(clone).href });
    return result ? result.nextRelease.version : undefined;
  });
}

export interface NextRelease {
  readonly version: string;
  readonly snapshot: boolean;
  /** Why there is only a snapshot. */
  readonly reason?: string;
}

/** The version that a release would get now; failing that, the snapshot's and the reason. It changes nothing. */
export async function nextRelease(root: string): Promise<NextRelease> {
  try {
    const version = await nextVersion(openRepository(root));
    if (version) return { version, snapshot: false };
    return { version: snapshotVersion(root), snapshot: true, reason: NOTHING_TO_RELEASE };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { version: snapshotVersion(root), snapshot: true, reason: error.message };
  }
}
