// Tries a draft's candidates against an oracle case, in one engine that reads its choices from the config.
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { withEngine } from "../../launcher/engine/client.ts";
import { Refusal } from "../../launcher/errors.ts";
import { readText } from "../../launcher/files.ts";
import type { Host } from "../../launcher/host.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { type OracleCase, readCase, TOLERANCE } from "../../launcher/verify/cases.ts";
import { packageOf } from "../../workspace/overlay.ts";
import { doubtsOf } from "./code.ts";
import { descriptorText, type Identity } from "./descriptor.ts";
import type { Draft } from "./draft.ts";
import { probeKey } from "./print.ts";
import { type Findings, isTestable, type Outcome, search } from "./search.ts";
import { MOST_CASE_BYTES, withKeys } from "./source.ts";
import { buildTrial, evaluateTrial } from "./trial.ts";

/** Attempts before the search gives up. Each loads the weights, so a deep or large model gets fewer. */
const BUDGET = { small: 1000, layers: 6000, large: 60 };

async function attempt(host: Host, { folder, expected }: OracleCase, threads: number | undefined): Promise<Outcome> {
  const { prompt_ids: prompt, greedy_ids: greedy, last_logits: wanted } = expected;
  const checkpoint = openCheckpoint(await host.families(), folder);
  const settings = { ctx: prompt.length + greedy.length, exact: true, ...(threads && { threads }) };
  return withEngine(host, checkpoint, planModel(checkpoint, settings, false), settings, async (engine) => {
    const { logits = [] } = await engine.generate({ prompt, maxTokens: 1, logits: true });
    const errors = wanted.map((logit, id) => Math.abs(logit - (logits[id] ?? Infinity)));
    const error = Math.sqrt(errors.reduce((sum, each) => sum + each * each, 0) / errors.length);
    if (!errors.every((each) => each <= TOLERANCE)) return { passed: false, error };
    const { ids } = await engine.generate({ prompt, maxTokens: greedy.length });
    return { passed: String(ids) === String(greedy), error };
  });
}

/** `folder` is a scratch copy of the case, whose config is rewritten for each attempt. */
export async function probe(
  root: string,
  draft: Draft,
  identity: Identity,
  { folder, bytes, scratch }: { folder: string; bytes: number; scratch: string },
): Promise<Findings> {
  const probed = doubtsOf(draft.model).filter(isTestable);
  const from = resolve(packageOf(root), "codegen/infer/at-load-time.ts");
  const descriptor = descriptorText(draft, identity, { choices: new Map(), probed: { doubts: probed, from } });
  const trial = await evaluateTrial(root, identity.id, descriptor);
  const host = await buildTrial(root, trial, scratch);
  const [oracle, path] = [readCase(folder), join(folder, "config.json")];
  const config = readText(path);
  const isSmall = bytes <= MOST_CASE_BYTES;
  try {
    return await search(
      draft.model,
      (choices) => {
        const picks = probed.map(({ about }, index) => [probeKey(index), choices.get(about) ?? 0]);
        writeFileSync(path, withKeys(config, Object.fromEntries(picks)));
        // A candidate may break a block's own limits, as an odd number of rotated values does.
        return attempt(host, oracle, isSmall ? 1 : undefined).catch((error) => {
          if (error instanceof Refusal) return { passed: false, error: Infinity };
          throw error;
        });
      },
      isSmall ? Math.min(BUDGET.small, BUDGET.layers / draft.layers) : BUDGET.large,
    );
  } finally {
    writeFileSync(path, config);
  }
}
