// Repositories and a GitHub API for releases to go to.
import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** Keeps the developer's git settings out. */
export const GIT_ENV = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.invalid",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.invalid",
};

export function git(cwd: string, ...args: string[]) {
  const env = { PATH: process.env.PATH, ...GIT_ENV };
  return execFileSync("git", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();
}

export function commit(root: string, message: string) {
  git(root, "add", "--all");
  git(root, "commit", "--allow-empty", "-m", message);
  git(root, "push", "origin", "main");
}

/** Makes `root` a repository with one feature, and answers its bare remote. */
export function withRemote(root: string, parent: string) {
  const remote = mkdtempSync(join(parent, "remote-"));
  git(remote, "init", "--bare", "--initial-branch=main");
  git(root, "init", "--initial-branch=main");
  git(root, "remote", "add", "origin", remote);
  commit(root, "feat: begin");
  return remote;
}

/** The calls of GitHub's REST API that a release makes, on loopback. */
export async function mockGitHub(token: string) {
  const state = { url: "", releases: [], refused: "" };
  let lastId = 0;
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, state.url);
    const body = await text(request);
    const answer = (status: number, value?: unknown) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    if (request.headers.authorization !== `token ${token}`) return answer(401, { message: "Bad credentials" });
    const release = state.releases.find(({ id }) => id === Number(/\d+/.exec(pathname)?.[0]));
    switch (`${request.method} ${pathname.replace("/repos/owner/coli", "").replace(/\d+/, "ID")}`) {
      case "GET ":
        return answer(200, { permissions: { push: true }, clone_url: `${state.url}/owner/coli.git` });
      case "GET /releases":
        return answer(200, state.releases);
      case "POST /releases": {
        const id = ++lastId;
        const upload_url = `${state.url}/uploads/${id}{?name,label}`;
        state.releases.push({ ...JSON.parse(body), id, upload_url, html_url: `${state.url}/page`, assets: {} });
        return answer(201, state.releases.at(-1));
      }
      case "POST /uploads/ID":
        if (!release || searchParams.get("name") === state.refused)
          return answer(422, { message: "Validation Failed" });
        release.assets[searchParams.get("name")] = body;
        return answer(201, {});
      case "PATCH /releases/ID":
        return answer(200, Object.assign(release, JSON.parse(body)));
      case "DELETE /releases/ID":
        state.releases.splice(state.releases.indexOf(release), 1);
        return answer(204);
      default:
        return answer(400, { message: `no such call: ${request.method} ${pathname}` });
    }
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return state;
}
