// The release workflow's path, with the real pipeline and a local remote.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hostPlatform } from "../../launcher/families.ts";
import { PLATFORMS } from "../../launcher/family-table.ts";
import { unpack } from "../../release/pack.ts";
import { coli, coliGen, execute, json, refusal, scratchFolder } from "../support/commands.ts";
import { replace, smallWorkspace } from "../support/workspace.ts";
import { commit, GIT_ENV, git, withRemote } from "./publish-support.ts";

const scratch = scratchFolder();

test("the archives of a release report its tag's version", { timeout: 1_200_000 }, async () => {
  const root = await smallWorkspace(scratch, ["llama"]);
  const workspace = { root, env: GIT_ENV };
  // The other four archives then have no engine to compile.
  replace(root, "families/llama.ts", "defaultModel:", `platforms: ["${hostPlatform()}"],\n  defaultModel:`);
  await json(coliGen(["generate", "--json"], workspace));
  const reason = expect.stringContaining("not a git repository");
  expect(await json(coli(["release", "--plan"], workspace))).toMatchObject({ snapshot: true, reason });

  const remote = withRemote(root, scratch);
  git(remote, "tag", "v2.4.0", "main");
  commit(root, "fix: mend a leak");
  expect(await json(coli(["release", "--plan"], workspace))).toMatchObject({ version: "2.4.1", snapshot: false });

  const outputs = join(scratch, "outputs");
  const env = { ...GIT_ENV, GITHUB_OUTPUT: outputs };
  const built = await execute(process.execPath, ["bin/run.js", "ci/main.ts", "candidate"], { root, env });
  expect(built.status, built.stderr).toBe(0);
  expect(readFileSync(outputs, "utf8")).toBe("version=2.4.1\n");
  expect(git(remote, "tag")).toBe("v2.4.0");

  const runArchive = (ARCHIVE_FAMILIES: string) => {
    const env = { ARCHIVE_TARGET: hostPlatform(), ARCHIVE_VERSION: "2.4.1", ARCHIVE_FAMILIES };
    return execute(process.execPath, ["bin/run.js", "ci/archive.ts"], { root, env });
  };
  expect(await runArchive("llama")).toMatchObject({ status: 0, stderr: expect.stringContaining("ok    llama 2.4.1") });
  expect(await refusal(runArchive("llama olmoe"))).toContain("did not run the family olmoe");

  const outcome = await json(coli(["release", "--from", "dist", "--json"], workspace));
  expect(outcome.archives.map(({ target }) => target)).toEqual(PLATFORMS);
  const version = git(remote, "tag", "--points-at", "main").slice(1);
  expect(version).toBe("2.4.1");
  const name = `coli-${version}-${hostPlatform()}`;
  await unpack(join(root, `dist/${name}.tar.gz`), scratch);
  expect((await execute(join(scratch, name, "bin/coli"), ["--version"])).stdout).toBe(`${version}\n`);
  expect((await execute(join(scratch, name, "libexec/coli-llama"), ["info"])).stdout).toContain(` version=${version} `);
  expect(await coli(["release"], workspace)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^Nothing to release/),
  });

  appendFileSync(join(root, `dist/${name}.tar.gz`), "\0");
  expect(await refusal(runArchive("llama"))).toContain("doesn't match its checksum");
});
