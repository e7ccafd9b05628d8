// From a checkpoint's folder to a descriptor's text and a report. It writes only under build/.
import { join } from "node:path";
import { messageOf, Refusal } from "../../launcher/errors.ts";
import { discardingAfter } from "../../launcher/files.ts";
import { log } from "../../launcher/output.ts";
import { type Verdict, verifyCase } from "../../launcher/verify/verify.ts";
import { formatScripts } from "../format.ts";
import { descriptorText, type Identity } from "./descriptor.ts";
import { type Draft, draftOf } from "./draft.ts";
import { misfits } from "./fit.ts";
import { withFingerprint } from "./mark.ts";
import { probe } from "./probe.ts";
import { commentsOf, decisionsOf, type Report, readings } from "./report.ts";
import type { Findings } from "./search.ts";
import { MOST_CASE_BYTES, type Source, writeCase } from "./source.ts";
import { buildTrial, evaluateTrial, makeScratchFolder, type Trial } from "./trial.ts";

export interface Inference {
  readonly report: Report;
  /** None if anything is unplaced. */
  readonly descriptor?: string;
}

export function finishedText(draft: Draft, identity: Identity, findings?: Findings): string {
  const printing = { choices: findings?.choices ?? new Map(), comments: commentsOf(decisionsOf(draft, findings)) };
  const output = new Map([["descriptor.ts", descriptorText(draft, identity, printing)]]);
  formatScripts(output);
  const text = output.get("descriptor.ts") as string;
  return identity.unverified ? withFingerprint(text) : text;
}

async function evaluated(root: string, { folder }: Source, id: string, descriptor: string): Promise<Trial> {
  return evaluateTrial(root, id, descriptor).catch((error) => {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${folder}: no descriptor can say what it has (${messageOf(error)}). Nothing was written.`);
  });
}

async function tryCase(root: string, source: Source, draft: Draft, identity: Identity): Promise<[Findings, Verdict]> {
  const scratch = makeScratchFolder(root);
  return discardingAfter(scratch, async () => {
    const folder = join(scratch, "case");
    writeCase(source, identity.modelType, folder);
    log("Trying candidates against expected.json…");
    const findings = await probe(root, draft, identity, { folder, bytes: source.bytes, scratch });
    const trial = await evaluated(root, source, identity.id, descriptorText(draft, identity, findings));
    const verdict = await verifyCase(await buildTrial(root, trial, scratch), folder, {});
    const problem = verdict.problem?.replaceAll(folder, source.folder);
    return [
      { ...findings, passed: findings.passed && verdict.passed },
      { ...verdict, case: source.folder, ...(problem && { problem }) },
    ];
  });
}

function whyUnverified({ bytes }: Source, findings: Findings | undefined): string | undefined {
  if (!findings) return "no oracle case has checked its guesses";
  if (!findings.passed) return "it fails the oracle case that it was inferred from";
  return bytes > MOST_CASE_BYTES
    ? `the case that it passed is over ${MOST_CASE_BYTES / 1e6} MB, too large to keep`
    : undefined;
}

/** `unused` has patterns to keep from an earlier descriptor. */
export async function infer(
  root: string,
  source: Source,
  identity: Identity,
  unused: readonly string[] = [],
): Promise<Inference> {
  const found = draftOf(source.config, source.shapes);
  let draft = { ...found, unused: [...new Set([...found.unused, ...unused])] };
  if (draft.unplaced.length === 0) {
    const { entry } = await evaluated(
      root,
      source,
      identity.id,
      descriptorText(draft, identity, { choices: new Map() }),
    );
    draft = { ...draft, unplaced: misfits(entry, source) };
  }
  const isWhole = draft.unplaced.length === 0;
  const [findings, verdict] = isWhole && source.oracle ? await tryCase(root, source, draft, identity) : [];
  const unverified = isWhole ? whyUnverified(source, findings) : "some of it has no block";
  const decisions = isWhole ? decisionsOf(draft, findings) : [];
  const report: Report = {
    id: identity.id,
    model_type: identity.modelType,
    verified: !unverified,
    unverified,
    matched: draft.matched,
    ...readings(draft, findings?.choices ?? new Map()),
    settled: decisions.filter(({ because }) => !because),
    guessed: decisions.filter(({ because }) => because),
    unused: draft.unused,
    unplaced: draft.unplaced,
    candidates_tried: findings?.tried ?? 0,
    verdict,
  };
  return isWhole ? { report, descriptor: finishedText(draft, { ...identity, unverified }, findings) } : { report };
}
