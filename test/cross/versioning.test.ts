import { chmodSync, existsSync, mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { snapshotVersion } from "../../release/publish/index.ts";
import { coli, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { append, put, read, remove, treeOf } from "../support/workspace.ts";
import { commit, GIT_ENV, git, mockGitHub, withRemote } from "./publish-support.ts";

const scratch = scratchFolder();
/** Node 20.17 can't require an ES module. */
const OLD_NODE = process.features.require_module ? ["--no-experimental-require-module"] : [];

function folderOf(name: string) {
  const root = mkdtempSync(join(scratch, name));
  put(root, "package.json", '{ "version": "0.3.0" }');
  put(root, ".gitignore", "/dist/\n");
  return root;
}

function drive(mode: string, root: string, env = {}, ...from: string[]) {
  const entry = ["bin/run.js", "test/cross/publish-driver.ts"];
  const args = [...OLD_NODE, ...entry, mode, root, join(root, "dist"), ...from];
  return execute(process.execPath, args, { env: { ...GIT_ENV, ...env } });
}

function project() {
  const root = folderOf("clone (1)-");
  const remote = withRemote(root, scratch);
  const releaseRefs = () => [root, remote].map((cwd) => git(cwd, "for-each-ref", "refs/tags", "refs/notes")).join("");
  const expectNoTrace = () => expect([releaseRefs(), existsSync(join(root, "dist"))]).toEqual(["", false]);
  return { root, remote, releaseRefs, expectNoTrace };
}

test("versions and notes follow the commits, and each release is tagged and pushed", async () => {
  const { root, remote } = project();
  expect(snapshotVersion(root)).toBe("0.3.0-snapshot");
  for (const [message, version, heading] of [
    ["docs: explain", "1.0.0", "Features"],
    ["fix: mend a leak", "1.0.1", "Bug Fixes"],
    ["feat(cli): add a flag", "1.1.0", "add a flag"],
    ["feat!: drop a flag", "2.0.0", "BREAKING CHANGES"],
  ]) {
    commit(root, message);
    // Another branch's CI run must not matter.
    const outcome = await json(drive("publish", root, { GITHUB_ACTIONS: "true", GITHUB_REF: "refs/pull/1/merge" }));
    expect(outcome).toMatchObject({ published: true, version, message: expect.stringContaining("not on GitHub") });
    expect(git(remote, "rev-parse", `v${version}`)).toBe(git(root, "rev-parse", "HEAD"));
    expect(read(root, `dist/coli-${version}-b.zip`)).toContain(version);
    expect(read(root, "dist/RELEASE_NOTES.md")).toContain(heading);
    expect(read(root, "dist/RELEASE_NOTES.md")).not.toMatch(/https:|file:/);
  }
  git(root, "tag", "very-old");
  git(root, "push", "--tags");
  expect(snapshotVersion(root)).toBe("2.0.0-snapshot");

  commit(root, "chore: tidy");
  const before = treeOf(join(root, "dist"));
  const nothing = { published: false, version: null, message: expect.stringContaining("Nothing to release") };
  expect(await json(drive("publish", root))).toMatchObject(nothing);
  expect(treeOf(join(root, "dist"))).toEqual(before);
  expect(git(remote, "tag", "--points-at", "main")).toBe("");
});

test("the next version counts the remote's tags, and finding it changes nothing", async () => {
  const { root, remote } = project();
  git(remote, "tag", "-a", "-m", "released elsewhere", "v1.9.0", "main");
  const reason = expect.stringContaining("Nothing to release");
  expect(await json(drive("next", root))).toEqual({ version: "0.3.0-snapshot", snapshot: true, reason });
  commit(root, "feat: more");
  put(root, "untracked.txt", "");
  const before = [treeOf(root), treeOf(remote)];
  expect(await json(drive("next", root))).toEqual({ version: "1.10.0", snapshot: false });
  expect([treeOf(root), treeOf(remote)]).toEqual(before);
});

test("a folder that is no repository has a snapshot version, even inside another's", async () => {
  const { root: outer } = project();
  git(outer, "tag", "v7.0.0");
  put(outer, "inner/package.json", '{ "version": "0.4.0" }');
  const reason = expect.stringMatching(/not a git repository.*--snapshot/);
  expect(await json(drive("next", join(outer, "inner")))).toEqual({
    version: "0.4.0-snapshot",
    snapshot: true,
    reason,
  });
});

test.each<[string, (root: string, remote: string) => unknown]>([
  ["not a git repository", (root) => remove(root, ".git")],
  ["no remote", (root) => git(root, "remote", "remove", "origin")],
  ["ls-remote", (root, remote) => git(root, "remote", "set-url", "origin", join(remote, "absent"))],
  ["not from topic", (root) => git(root, "switch", "-c", "topic")],
  ["detached HEAD", (root) => git(root, "switch", "--detach")],
  ["origin has no branch main", (_, remote) => git(remote, "update-ref", "-d", "refs/heads/main")],
  ["behind the remote", (root) => [commit(root, "fix: newer"), git(root, "reset", "--hard", "HEAD~")]],
  [" M package.json", (root) => append(root, "package.json", " ")],
  ["?? new.txt", (root) => [git(root, "config", "status.showUntrackedFiles", "no"), put(root, "new.txt", "")]],
  ["lacks these: private", (root) => git(root, "tag", "private")],
  ["shallow", (root, remote) => [commit(root, "fix: b"), git(root, "fetch", "--depth=1", pathToFileURL(remote).href)]],
])("refused before anything compiles: %s", async (cause, spoil) => {
  const { root, remote } = project();
  spoil(root, remote);
  const message = await refusal(drive("publish", root));
  expect(message).toContain(cause);
  expect(message).toContain("--snapshot");
  expect(message).not.toContain("compiling");
});

test("a failure at any step leaves no tag and no output, and the next run succeeds", async () => {
  const { root, remote, expectNoTrace } = project();
  for (const [FAULT, cause] of Object.entries({ drift: "drift check", smoke: "smoke test", commit: "HEAD moved" })) {
    expect(await refusal(drive("publish", root, { FAULT }))).toContain(cause);
    expectNoTrace();
  }
  // The notes are pushed after the tag, so refusing them leaves a tag on the remote to take back.
  for (const refs of ["refs/tags/", "refs/notes/"]) {
    put(remote, "hooks/update", `#!/bin/sh\ncase "$1" in ${refs}*) echo "closed today"; exit 1;; esac\n`);
    chmodSync(join(remote, "hooks/update"), 0o755);
    expect(await refusal(drive("publish", root))).toMatch(/closed today[\s\S]*v1\.0\.0 was removed/);
    expectNoTrace();
  }
  remove(remote, "hooks/update");
  expect(await json(drive("publish", root))).toMatchObject({ tag: "v1.0.0" });
});

test("archives that can't reach the output folder take their tag back", async () => {
  const { root, releaseRefs } = project();
  put(root, "dist/coli-1.0.0-a.tar.gz/in the way", "");
  expect(await refusal(drive("publish", root))).toContain("v1.0.0 was removed");
  expect(releaseRefs()).toBe("");
});

test("the loser of two releases at once leaves the winner's tag", async () => {
  const { root, remote } = project();
  put(remote, "hooks/post-receive", "#!/bin/sh\ngit update-ref refs/notes/semantic-release-v1.0.0 main\n");
  chmodSync(join(remote, "hooks/post-receive"), 0o755);
  expect(await refusal(drive("publish", root))).toContain("Another run has released v1.0.0");
  expect(git(remote, "tag")).toBe("v1.0.0");
});

test("a signal after the tag is pushed takes it back", async () => {
  const { root, remote, expectNoTrace } = project();
  for (const cwd of [root, remote]) git(cwd, "branch", "--move", "master");
  put(remote, "hooks/update", '#!/bin/sh\ncase "$1" in refs/notes/*) kill $DRIVER_PID; sleep 5; exit 1;; esac\n');
  chmodSync(join(remote, "hooks/update"), 0o755);
  expect(await drive("publish", root)).toMatchObject({ status: null, stderr: expect.stringContaining("was removed") });
  expectNoTrace();
});

test("a candidate is built with no tag, and only its own bytes, version and commit are published", async () => {
  const { root, remote, releaseRefs } = project();
  const dist = join(root, "dist");
  expect(await json(drive("candidate", root))).toMatchObject({ published: false, version: "1.0.0" });
  const built = treeOf(dist);
  const archive = "coli-1.0.0-b.zip";
  for (const [file, old, text, cause] of [
    [archive, "from", "FROM", "doesn't match its checksum"],
    ["candidate.json", git(root, "rev-parse", "HEAD"), "abc", "built for the commit abc"],
    ["candidate.json", '"1.0.0"', '"0.9.0"', "built for the version 0.9.0"],
    ["candidate.json", new RegExp(`"${archive}.*`), "", `${archive} is missing`],
  ] as const) {
    const sound = read(dist, file);
    put(dist, file, sound.replace(old, text));
    expect(await refusal(drive("publish", root, {}, dist))).toContain(cause);
    put(dist, file, sound);
  }
  expect(await refusal(drive("publish", root, {}, ""))).toContain("candidate.json is missing");
  expect(releaseRefs()).toBe("");
  expect(await json(drive("publish", root, {}, dist))).toMatchObject({ published: true });
  expect(treeOf(dist)).toMatchObject(built);
  expect(git(remote, "tag")).toBe("v1.0.0");
});

test("on GitHub the files are attached, and a failed upload takes back the draft and the tag", async () => {
  const { root, remote, expectNoTrace } = project();
  const token = "token-of-the-mock";
  const gitHub = await mockGitHub(token);
  const address = `${gitHub.url}/owner/coli.git`;
  git(root, "remote", "set-url", "origin", address);
  git(root, "config", `url.${remote}.insteadOf`, address);
  const release = (GITHUB_TOKEN = "") => drive("publish", root, { GH_URL: gitHub.url, GITHUB_TOKEN });

  expect(await refusal(release())).toMatch(/no token.*GITHUB_TOKEN.*--snapshot/);
  const wrong = await refusal(release("another-token"));
  expect(wrong).toContain("GitHub refuses the token");
  expect(wrong).not.toContain("compiling");

  const draft = { id: 99, tag_name: "v1.0.0", draft: true };
  gitHub.releases.push(draft);
  gitHub.refused = "coli-1.0.0-b.zip";
  const failed = await refusal(release(token));
  expect(failed).toMatch(/upload to GitHub failed[\s\S]*v1\.0\.0 was removed/);
  expect(failed).not.toContain(token);
  expect(gitHub.releases).toEqual([draft]);
  expectNoTrace();

  gitHub.refused = "";
  expect(await json(release(token))).toMatchObject({ published: true, url: `${gitHub.url}/page` });
  const attached = readdirSync(join(root, "dist")).filter((name) => name !== "RELEASE_NOTES.md");
  expect(attached).toHaveLength(4);
  expect(gitHub.releases[1]).toMatchObject({
    tag_name: "v1.0.0",
    draft: false,
    body: expect.stringContaining("begin"),
  });
  expect(gitHub.releases[1].assets).toEqual(
    Object.fromEntries(attached.map((name) => [name, read(root, `dist/${name}`)])),
  );
});

test("a published release takes no --target, and the modes exclude each other", async () => {
  expect(await refusal(coli(["release", "--target", "linux-x64"]))).toMatch(/every target.*--snapshot/);
  expect(await refusal(coli(["release", "--snapshot", "--from", "dist"]), 2)).toContain("--snapshot and --from");
});
