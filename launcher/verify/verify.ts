import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withGpus } from "../backends/devices.ts";
import { type EngineClient, type Reply, type Stats, withEngine } from "../engine/client.ts";
import { messageOf, Refusal } from "../errors.ts";
import { discardingAfter } from "../files.ts";
import type { Host } from "../host.ts";
import { type Checkpoint, openCheckpoint } from "../model/checkpoint.ts";
import { planModel } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { sha256 } from "../sha256.ts";
import { synthesise } from "../synth/synth.ts";
import { type OracleCase, readCase, recordCommand, TOLERANCE } from "./cases.ts";
import { type Diagnosis, diagnose } from "./diagnose.ts";
import { readDrafts } from "./drafts.ts";
import { type DraftVerdict, verifyHead } from "./head.ts";
import { type CasePrompt, promptOf } from "./prompt.ts";

type Computed = Pick<Stats, "isa" | "backend" | "gpu_expert_hits" | "gpu_whole_token">;

export interface Verdict extends Partial<Diagnosis>, Partial<Computed>, DraftVerdict {
  readonly case: string;
  readonly family?: string;
  readonly passed: boolean;
  readonly max_logit_error?: number;
  readonly problem?: string;
}

function judge({ expected }: OracleCase, { ids, logits = [] }: Reply): Pick<Verdict, "max_logit_error" | "problem"> {
  if (logits.length !== expected.last_logits.length) {
    return { problem: `the model gives ${logits.length} logits, but last_logits has ${expected.last_logits.length}` };
  }
  const errors = logits.map((logit, id) => Math.abs(logit - (expected.last_logits[id] as number)));
  const worst = errors.reduce((a, b) => Math.max(a, b));
  const step = expected.greedy_ids.findIndex((id, index) => id !== ids[index]);
  const problems = [
    ...(worst <= TOLERANCE
      ? []
      : [`logit ${errors.indexOf(worst)} is off by ${worst.toPrecision(3)}, over the tolerance of ${TOLERANCE}`]),
    ...(step < 0
      ? []
      : [`new token ${step} is ${ids[step] ?? "missing"}, but ${expected.greedy_ids[step]} is expected`]),
  ];
  return { max_logit_error: worst, ...(problems.length > 0 && { problem: problems.join("; ") }) };
}

function computedBy({ isa, backend, gpu_expert_hits, gpu_whole_token }: Stats): Computed {
  return { isa, backend, gpu_expert_hits, gpu_whole_token };
}

async function examine(
  engine: EngineClient,
  oracle: OracleCase,
  given: CasePrompt,
): Promise<Omit<Verdict, "case" | "family">> {
  const found: Omit<Verdict, "case" | "passed"> = await engine
    .generate({ ...given, maxTokens: oracle.expected.greedy_ids.length, logits: true })
    .then(
      (reply) => ({ ...computedBy(reply.stats), ...judge(oracle, reply) }),
      (error) => {
        // The engine is still there, and its activations show where the numbers were lost.
        if (!messageOf(error).includes("not finite")) throw error;
        return { problem: messageOf(error) };
      },
    );
  if (!found.problem) return { passed: true, ...found };
  const logitsAgree = (found.max_logit_error ?? Infinity) <= TOLERANCE;
  return { passed: false, ...found, ...(await diagnose(engine, oracle, given, logitsAgree)) };
}

async function open(host: Host, weights: string, settings: Settings): Promise<Checkpoint> {
  return withGpus(host, openCheckpoint(await host.families(), weights), settings);
}

async function runCase(host: Host, oracle: OracleCase, weights: string, settings: Settings): Promise<Verdict> {
  const { prompt_ids: prompt, greedy_ids: greedy } = oracle.expected;
  const checkpoint = await open(host, weights, settings);
  const given = await promptOf(checkpoint, oracle, settings);
  const exact = { ...settings, ctx: settings.ctx ?? prompt.length + greedy.length, exact: true };
  const verdict = await withEngine(host, checkpoint, planModel(checkpoint, exact, false), exact, (engine) =>
    examine(engine, oracle, given),
  );
  return { case: oracle.folder, family: checkpoint.family.id, ...verdict };
}

/** The case's own folder, or one with the weights that its seed gives, and its `head` if asked, for the time of `use`. */
async function withWeights<Result>(
  host: Host,
  { folder, expected: { synth } }: OracleCase,
  head: { sha256?: string | undefined } | undefined,
  use: (weights: string) => Promise<Result>,
): Promise<Result> {
  if (!synth) return use(folder);
  const out = mkdtempSync(join(tmpdir(), "coli-case-"));
  return discardingAfter(out, async () => {
    await synthesise(await host.families(), {
      config: join(folder, "config.json"),
      out,
      seed: synth.seed,
      draftHead: !!head,
    });
    const weights = readFileSync(join(out, "model.safetensors"));
    if (sha256(weights) === (head ?? synth).sha256) return use(out);
    throw new Refusal(
      `its config and descriptor no longer give the weights that it was recorded with. Record it again with ${recordCommand(folder)}`,
    );
  });
}

export async function verifyCase(host: Host, folder: string, settings: Settings): Promise<Verdict> {
  try {
    const oracle = readCase(folder);
    const drafts = readDrafts(folder);
    const verdict = await withWeights(host, oracle, undefined, (weights) => runCase(host, oracle, weights, settings));
    if (!drafts || !verdict.passed) return verdict;
    const head = await withWeights(host, oracle, drafts, async (weights) =>
      verifyHead(host, await open(host, weights, settings), oracle, drafts.guesses, settings),
    );
    return { ...verdict, ...head, passed: !head.problem };
  } catch (error) {
    return { case: folder, passed: false, problem: messageOf(error) };
  }
}
