// The cheap checks on the repository. None changes it, and each names its way out.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { Refusal } from "../../launcher/errors.ts";
import { askGit, git, isRepository, linesOf, remoteRefs } from "./git.ts";

const RELEASE_BRANCHES = ["main", "master"];
const SHOWN_PATHS = 10;

export const OR_SNAPSHOT = "or pass --snapshot to build without publishing.";

export interface Repository {
  readonly root: string;
  readonly branch: string;
  readonly commit: string;
  /** origin's address. A path is given as a file: URL, which semantic-release needs. */
  readonly url: string;
  /** The commit of each of origin's tags, by the tag's name. */
  readonly remoteTags: ReadonlyMap<string, string>;
}

/** Refuses a repository from which no version can be worked out. */
export function openRepository(root: string): Repository {
  if (askGit(root, ["--version"]) === undefined)
    throw new Refusal(`git is not installed, and versions come from commits. Install it, ${OR_SNAPSHOT}`);
  if (!isRepository(root))
    throw new Refusal(`${root} is not a git repository, and versions come from commits. Use a clone, ${OR_SNAPSHOT}`);
  const commit = askGit(root, ["rev-parse", "--verify", "HEAD"]);
  if (!commit) throw new Refusal(`The repository has no commits. Make one, ${OR_SNAPSHOT}`);
  const address = askGit(root, ["config", "--get", "remote.origin.url"]);
  if (!address)
    throw new Refusal(`The repository has no remote named origin. Run \`git remote add origin URL\`, ${OR_SNAPSHOT}`);
  const branch = git(root, ["branch", "--show-current"]);
  if (!RELEASE_BRANCHES.includes(branch)) {
    throw new Refusal(
      `Releases are made from the branch ${RELEASE_BRANCHES.join(" or ")}, not from ${branch || "a detached HEAD"}. Switch to it, ${OR_SNAPSHOT}`,
    );
  }
  if (git(root, ["rev-parse", "--is-shallow-repository"]) === "true")
    throw new Refusal(`This is a shallow clone, which lacks commits. Run \`git fetch --unshallow\`, ${OR_SNAPSHOT}`);

  const wayOut = `Check origin's address and your access to it, ${OR_SNAPSHOT}`;
  const refs = remoteRefs(root, "origin", [`refs/heads/${branch}`, "refs/tags/*"], wayOut);
  const tip = refs.get(`refs/heads/${branch}`);
  if (!tip) throw new Refusal(`origin has no branch ${branch}. Run \`git push origin ${branch}\`, ${OR_SNAPSHOT}`);
  if (askGit(root, ["merge-base", "--is-ancestor", tip, commit]) === undefined)
    throw new Refusal(`${branch} is behind the remote. Run \`git pull\`, ${OR_SNAPSHOT}`);

  const tags = [...refs].filter(([ref]) => ref.startsWith("refs/tags/"));
  return {
    root,
    branch,
    commit,
    url: /^[^/\\]{2,}:/.test(address) ? address : pathToFileURL(resolve(root, address)).href,
    remoteTags: new Map(tags.map(([ref, object]) => [ref.slice("refs/tags/".length), object])),
  };
}

/** What is built must be what the tag names. */
export function requireCommitted({ root, commit }: Repository): void {
  if (git(root, ["rev-parse", "HEAD"]) !== commit)
    throw new Refusal("HEAD moved during the release. Run it again, and leave the repository alone meanwhile.");
  const changes = linesOf(git(root, ["status", "--porcelain", "--untracked-files=normal"]));
  if (changes.length === 0) return;
  const more = changes.length > SHOWN_PATHS ? [`and ${changes.length - SHOWN_PATHS} more`] : [];
  throw new Refusal(
    [
      "The working tree is dirty: it has uncommitted changes or untracked files.",
      ...changes.slice(0, SHOWN_PATHS),
      ...more,
      `Commit or stash them, ${OR_SNAPSHOT}`,
    ].join("\n"),
  );
}

/** semantic-release pushes every tag, and takes any version tag for a finished release. */
export function requireTagsPushed({ root, remoteTags }: Repository): void {
  const unpushed = linesOf(git(root, ["tag", "--list"])).filter((tag) => !remoteTags.has(tag));
  if (unpushed.length === 0) return;
  throw new Refusal(
    `A release pushes every tag, and origin lacks these: ${unpushed.join(", ")}. Push them or delete them (\`git tag -d TAG\`), ${OR_SNAPSHOT}`,
  );
}

export function requireTagFree({ root }: Repository, tag: string): void {
  if (remoteRefs(root, "origin", [`refs/tags/${tag}`]).size === 0) return;
  throw new Refusal(`origin already has the tag ${tag}. Merge the commit that it names, or delete the tag there.`);
}
