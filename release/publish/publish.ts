// A versioned release: checks, then semantic-release with the pipeline as its plugin.
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { discardingAfter, readText, writeAtomically } from "../../launcher/files.ts";
import { log } from "../../launcher/output.ts";
import { deliver } from "../deliver.ts";
import type { planRelease, runRelease } from "../pipeline.ts";
import { requireWritable } from "../preflight.ts";
import { type ArchiveReport, REPORT_FILE } from "../report.ts";
import { copyCandidate, writeCandidate } from "./candidate.ts";
import { gitHubOf } from "./github.ts";
import { openRepository, requireCommitted, requireTagFree, requireTagsPushed } from "./repository.ts";
import { rollBack } from "./roll-back.ts";
import { type Plugin, runSemanticRelease } from "./semantic-release.ts";
import { NOTHING_TO_RELEASE, nextVersion } from "./versions.ts";

interface Pipeline {
  readonly planRelease: typeof planRelease;
  readonly runRelease: typeof runRelease;
}

export interface PublishOptions {
  readonly pipeline: Pipeline;
  /** An absolute path. */
  readonly out: string;
  /** A candidate's folder, whose files are published in place of a build. */
  readonly from?: string;
}

export interface Outcome {
  readonly published: boolean;
  /** null when there is nothing to release. */
  readonly version: string | null;
  readonly commit: string;
  readonly tag?: string;
  /** The release's page on GitHub. */
  readonly url?: string;
  readonly archives: readonly ArchiveReport[];
  readonly files: readonly string[];
  readonly message: string;
}

function nothingToRelease(commit: string): Outcome {
  return { published: false, version: null, commit, archives: [], files: [], message: NOTHING_TO_RELEASE };
}

/** Files wait in a scratch folder until the release has succeeded, so a failure leaves `out` as it was. */
function withStaging(out: string, use: (staging: string) => Promise<Outcome>): Promise<Outcome> {
  requireWritable(out);
  const staging = mkdtempSync(join(tmpdir(), "coli-publish-"));
  return discardingAfter(staging, () => use(staging));
}

function handOver(staging: string, files: readonly string[], out: string): Pick<Outcome, "archives" | "files"> {
  const { archives } = JSON.parse(readText(join(staging, REPORT_FILE)));
  const names = files.map((file) => basename(file));
  return { archives, files: deliver(staging, names, out) };
}

async function build(root: string, pipeline: Pipeline, version: string, out: string): Promise<readonly string[]> {
  const plan = await pipeline.planRelease(root, { version, snapshot: false, out });
  return (await pipeline.runRelease(root, plan)).files;
}

/** Builds the next version's archives, for a later `publishRelease` with `from`. It needs no right to push. */
export async function buildCandidate(root: string, { pipeline, out }: Omit<PublishOptions, "from">): Promise<Outcome> {
  const repository = openRepository(root);
  const { commit } = repository;
  requireCommitted(repository);
  const version = await nextVersion(repository);
  if (!version) return nothingToRelease(commit);
  return withStaging(out, async (staging) => {
    const built = await build(root, pipeline, version, staging);
    requireCommitted(repository);
    const files = [...built, writeCandidate(staging, version, commit, built)];
    const message = `Built ${version}, with no tag. \`coli release --from ${out}\` publishes it.`;
    return { published: false, version, commit, ...handOver(staging, files, out), message };
  });
}

export async function publishRelease(root: string, { pipeline, out, from }: PublishOptions): Promise<Outcome> {
  const repository = openRepository(root);
  const { commit } = repository;
  requireCommitted(repository);
  requireTagsPushed(repository);
  const gitHub = await gitHubOf(repository.url);

  return withStaging(out, async (staging) => {
    let files: readonly string[] = [];
    let url: string | undefined;
    let handedOver: Pick<Outcome, "archives" | "files"> | undefined;
    const handOverWith = (notes = ""): Pick<Outcome, "archives" | "files"> => {
      const notesFile = join(staging, "RELEASE_NOTES.md");
      writeAtomically(notesFile, `${notes.trim()}\n`);
      return handOver(staging, [...files, notesFile], out);
    };
    /** Set just before the tag is made. */
    let undo: (() => string) | undefined;
    const plugin: Plugin = {
      verifyConditions: async (_, context) => gitHub?.verify(context),
      async prepare(_, { nextRelease: { version, gitTag }, options }) {
        requireTagFree(repository, gitTag);
        files =
          from !== undefined
            ? copyCandidate(from, staging, { version, commit })
            : await build(root, pipeline, version, staging);
        // A build takes minutes.
        requireCommitted(repository);
        requireTagFree(repository, gitTag);
        undo = () => rollBack(root, options?.repositoryUrl ?? repository.url, gitTag);
      },
      async publish(_, context) {
        if (gitHub) url = await gitHub.publish(files, context);
        // The output folder then has the only copy, so failing to write it takes the tag back.
        else handedOver = handOverWith(context.nextRelease.notes);
      },
    };

    // withStaging's listeners come after this one, and end the process.
    const interrupted = (): void => undo && log(undo());
    process.prependOnceListener("SIGINT", interrupted).prependOnceListener("SIGTERM", interrupted);
    const result = await runSemanticRelease(repository, { plugin, env: gitHub?.env })
      .catch((error: unknown) => {
        throw undo ? new Refusal(`${messageOf(error)}\n${undo()}`) : error;
      })
      .finally(() => process.off("SIGINT", interrupted).off("SIGTERM", interrupted));
    if (!result) {
      // It answers the same when origin has moved on since our checks.
      openRepository(root);
      return nothingToRelease(commit);
    }

    const { version, gitTag: tag, notes } = result.nextRelease;
    const message = url
      ? `Published ${tag}: ${url}`
      : `Tagged and pushed ${tag}. origin is not on GitHub, so nothing was uploaded: the archives and RELEASE_NOTES.md are in ${out}.`;
    return { published: true, version, commit, tag, url, ...(handedOver ?? handOverWith(notes)), message };
  });
}
