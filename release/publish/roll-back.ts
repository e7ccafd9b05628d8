import { askGit, remoteRefs } from "./git.ts";

/**
 * Removes a release's tag, and the note that semantic-release keeps beside it, from the remote and the clone.
 * Answers what the user should know. It never waits, so that it can run when a signal ends the process.
 */
export function rollBack(root: string, url: string, tag: string): string {
  const note = `refs/notes/semantic-release-${tag}`;
  const refs = [`refs/tags/${tag}`, note];
  const ours = new Map(refs.map((ref) => [ref, askGit(root, ["rev-parse", "--verify", ref])]));
  for (const ref of refs) askGit(root, ["update-ref", "-d", ref]);
  const mending = `If origin has the tag ${tag}, run \`git push origin --delete ${tag}\` before you release again.`;
  try {
    const theirs = remoteRefs(root, url, refs);
    // Two releases of one commit make the same tag. Only the note tells whose it is.
    if (theirs.has(note) && theirs.get(note) !== ours.get(note))
      return `Another run has released ${tag}, so origin keeps that tag. Run \`git fetch --tags\`.`;
    const pushed = [...theirs].filter(([ref, object]) => ours.get(ref) === object);
    const deletions = pushed.map(([ref]) => `:${ref}`);
    if (deletions.length > 0 && askGit(root, ["push", "--no-verify", url, ...deletions]) === undefined) return mending;
    return `Nothing was released, and the tag ${tag} was removed. Correct the cause, then run it again.`;
  } catch {
    return mending;
  }
}
