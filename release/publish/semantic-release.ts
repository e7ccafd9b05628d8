// Runs semantic-release with our conventions, and turns its failures into refusals.
import { Writable } from "node:stream";
import { importModule } from "coli/import-module";
import type { PrepareContext, PublishContext, Result, VerifyConditionsContext } from "semantic-release";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { withoutCredentials } from "./git.ts";
import type { Repository } from "./repository.ts";

/** Unlike the default preset, this one reads `feat!:` as a breaking change. */
const PRESET = "conventionalcommits";

export interface Plugin {
  verifyConditions?(config: object, context: VerifyConditionsContext): Promise<void>;
  prepare?(config: object, context: PrepareContext): Promise<void>;
  publish?(config: object, context: PublishContext): Promise<void>;
}

interface Run {
  /** Our steps. Without them it is a dry run, and prints nothing. */
  readonly plugin?: Plugin;
  /** All that it sees of the environment, so that no CI service's variables choose the branch. git still sees the rest. */
  readonly env?: NodeJS.ProcessEnv;
}

function logStream(shown: boolean): NodeJS.WriteStream {
  const write = (chunk: Buffer, _: string, done: () => void): void => {
    if (shown) process.stderr.write(chunk.toString());
    done();
  };
  return new Writable({ write }) as NodeJS.WriteStream;
}

function explain(error: unknown): string {
  const { errors, code, stderr } = error as { errors?: unknown[]; code?: string; stderr?: string };
  if (errors) return errors.map(explain).join("\n");
  if (code === "EGITNOPERMISSION") return "origin refuses a push. Check your access with `git push --dry-run origin`.";
  if (code === "EINVALIDGHTOKEN") return "GitHub refuses the token. Set GITHUB_TOKEN to one that can write to origin.";
  return stderr ? `git failed:\n${stderr.trim()}` : messageOf(error);
}

export async function runSemanticRelease(
  { root, branch, url }: Pick<Repository, "root" | "branch" | "url">,
  { plugin, env }: Run = {},
): Promise<Result> {
  const { default: semanticRelease } = await importModule<typeof import("semantic-release")>("semantic-release");
  const links = url.startsWith("file:") ? { linkCompare: false, linkReferences: false } : {};
  const plugins = [
    ["@semantic-release/commit-analyzer", { preset: PRESET }],
    ["@semantic-release/release-notes-generator", { preset: PRESET, ...links }],
    ...(plugin ? [plugin] : []),
  ];
  const debug = Boolean(process.env.COLI_DEBUG);
  try {
    return await semanticRelease(
      // Its types leave out inline plugins.
      { branches: [branch], repositoryUrl: url, ci: false, dryRun: !plugin, plugins: plugins as string[] },
      // Its error stream only repeats what it throws, with a stack.
      { cwd: root, env: { ...env }, stdout: logStream(debug || plugin !== undefined), stderr: logStream(debug) },
    );
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(withoutCredentials(explain(error)));
  }
}
