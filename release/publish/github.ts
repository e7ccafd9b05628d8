// Attaching files to a release on GitHub, and taking a failed one back.
import { basename, dirname } from "node:path";
import { importModule } from "coli/import-module";
import type { PublishContext, VerifyConditionsContext } from "semantic-release";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { OR_SNAPSHOT } from "./repository.ts";

/** What @semantic-release/github reads. */
const VARIABLES = /^((GH|GITHUB)_(TOKEN|URL|PREFIX)|GITHUB_(ACTION|API_URL)|http_proxy|HTTP_PROXY)$/;

/** Its other steps comment on issues and open them, which would need more than the right to write contents. */
interface GitHubPlugin {
  verifyConditions(config: object, context: VerifyConditionsContext): Promise<void>;
  publish(config: { assets: string[] }, context: PublishContext): Promise<{ url: string }>;
}

export interface GitHub {
  readonly env: NodeJS.ProcessEnv;
  verify(context: VerifyConditionsContext): Promise<void>;
  /** Answers the release's page. The files are in one folder. */
  publish(files: readonly string[], context: PublishContext): Promise<string>;
}

/** Both `https://host/owner/repo.git` and `git@host:owner/repo.git`. */
function placeOf(url: string): { host: string; owner: string; repo: string } | undefined {
  const found = /^(?:[\w+]+:\/\/)?(?:[^/]*@)?([^/:]+)(?::\d+\/|[:/]\/?)([^/]+)\/([^/]+?)(?:\.git)?\/?$/.exec(url);
  if (!found) return undefined;
  const [, host = "", owner = "", repo = ""] = found;
  return { host: host.toLowerCase(), owner, repo };
}

/** Nothing unless the remote is on github.com, or on the GitHub Enterprise server that the environment names. */
export async function gitHubOf(url: string): Promise<GitHub | undefined> {
  const { GH_TOKEN, GITHUB_TOKEN, GH_URL, GITHUB_URL, GH_PREFIX, GITHUB_PREFIX, GITHUB_API_URL, GITHUB_SERVER_URL } =
    process.env;
  const server = GH_URL || GITHUB_URL;
  const hosts = ["https://github.com", server, GITHUB_SERVER_URL].map((address) =>
    address && URL.canParse(address) ? new URL(address).hostname : undefined,
  );
  const place = placeOf(url);
  if (!place || !hosts.includes(place.host)) return undefined;
  const auth = GH_TOKEN || GITHUB_TOKEN;
  if (!auth) {
    throw new Refusal(
      `origin is on GitHub, and there is no token. Set GITHUB_TOKEN to one that can write to it, ${OR_SNAPSHOT}`,
    );
  }

  const plugin = await importModule<GitHubPlugin>("@semantic-release/github");
  const { Octokit } = await importModule<typeof import("@octokit/core")>("@octokit/core");
  const api =
    GITHUB_API_URL || (server && server.replace(/\/?$/, "/") + (GH_PREFIX || GITHUB_PREFIX || "").replace(/^\//, ""));
  const { request } = new Octokit({ auth, ...(api ? { baseUrl: api.replace(/\/$/, "") } : {}) });
  const repository = { owner: place.owner, repo: place.repo };

  async function releasesOf(tag: string): Promise<number[]> {
    const { data } = await request("GET /repos/{owner}/{repo}/releases", { ...repository, per_page: 100 });
    return data.filter(({ tag_name }) => tag_name === tag).map(({ id }) => id);
  }

  async function deleteReleases(tag: string, kept: readonly number[]): Promise<void> {
    for (const release_id of (await releasesOf(tag)).filter((id) => !kept.includes(id)))
      await request("DELETE /repos/{owner}/{repo}/releases/{release_id}", { ...repository, release_id });
  }

  return {
    env: Object.fromEntries(Object.entries(process.env).filter(([name]) => VARIABLES.test(name))),
    verify: (context) => plugin.verifyConditions({}, context),
    async publish(files, context) {
      const tag = context.nextRelease.gitTag;
      // Someone's own draft may name the same tag.
      const earlier = await releasesOf(tag);
      try {
        // Assets are patterns, so they go by name: a folder's path may have characters that a pattern would read.
        const assets = files.map((file) => basename(file));
        return (await plugin.publish({ assets }, { ...context, cwd: dirname(files[0] as string) })).url;
      } catch (error) {
        const left = await deleteReleases(tag, earlier).then(
          () => "",
          () => ` A draft of ${tag} may be left there; delete it.`,
        );
        throw new Refusal(`The upload to GitHub failed: ${messageOf(error)}.${left}`);
      }
    },
  };
}
