// Oracle cases run in float32, so the integer kernels behind --quant are compared with the portable ones instead.
import { type Reply, withEngine } from "../engine/client.ts";
import { messageOf } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import { type Checkpoint, openCheckpoint } from "../model/checkpoint.ts";
import type { Quant } from "../model/formats.ts";
import { planModel } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { casesOf, readCase } from "./cases.ts";
import { withWeights } from "./verify.ts";

/** Relative to the logits. Both sides do the same integer arithmetic; a float's last bit can flip an activation's rounding. */
const TOLERANCE = 0.02;
/** The one-token kernel; then whole tiles of tokens and a remainder. */
const PROMPT_LENGTHS = [1, 19];

export interface KernelVerdict {
  readonly quant: Quant;
  readonly passed: boolean;
  readonly isa?: string | undefined;
  readonly distance?: number;
  readonly problem?: string;
}

function replies(
  host: Host,
  checkpoint: Checkpoint,
  ids: readonly number[],
  settings: Settings & { isa?: string },
): Promise<Reply[]> {
  return withEngine(host, checkpoint, planModel(checkpoint, settings, false), settings, async (engine) => {
    const all: Reply[] = [];
    for (const length of PROMPT_LENGTHS)
      all.push(await engine.generate({ prompt: ids.slice(-length), maxTokens: 0, logits: true }));
    return all;
  });
}

function relativeDistance({ logits: wanted = [] }: Reply, { logits: got = [] }: Reply): number {
  const norm = (values: readonly number[]): number => Math.sqrt(values.reduce((sum, value) => sum + value ** 2, 0));
  return norm(wanted.map((logit, id) => logit - (got[id] ?? Number.NaN))) / norm(wanted);
}

async function compare(host: Host, folder: string, settings: Settings & { quant: Quant }): Promise<KernelVerdict> {
  const oracle = readCase(folder);
  const { quant } = settings;
  return withWeights(host, oracle, async (weights) => {
    const checkpoint = openCheckpoint(await host.families(), weights);
    const ids = oracle.expected.prompt_ids;
    const sized = { ...settings, ctx: ids.length + 1 };
    const best = await replies(host, checkpoint, ids, sized);
    const portable = await replies(host, checkpoint, ids, { ...sized, isa: "portable" });
    const distance = Math.max(...portable.map((reply, index) => relativeDistance(reply, best[index] as Reply)));
    const isa = best[0]?.stats.isa;
    if (distance <= TOLERANCE) return { quant, passed: true, isa, distance };
    const problem = `${isa} and portable logits differ by ${distance.toPrecision(3)}, over the tolerance of ${TOLERANCE}`;
    return { quant, passed: false, isa, distance, problem };
  });
}

export async function verifyKernels(host: Host, settings: Settings): Promise<KernelVerdict[]> {
  // Every engine has the same kernels. A dense family shows them best, since no rounding can change a route.
  const routes = ({ capabilities }: FamilyEntry): number => Number(capabilities.includes("stream-experts"));
  const [family] = (await host.families()).filter(host.isShipped).sort((a, b) => routes(a) - routes(b));
  const [folder] = family ? casesOf(host.oracles, family.id) : [];
  const verdicts: KernelVerdict[] = [];
  for (const quant of folder ? (["int4", "int8"] as const) : []) {
    const failed = (error: unknown): KernelVerdict => ({ quant, passed: false, problem: messageOf(error) });
    verdicts.push(await compare(host, folder as string, { ...settings, quant }).catch(failed));
  }
  return verdicts;
}
