// `family settle`: how an unverified family becomes verified, once it has a case.
import { join, relative } from "node:path";
import { verdictLine } from "../../launcher/commands/verify.ts";
import { Refusal } from "../../launcher/errors.ts";
import { selectFamilies } from "../../launcher/families.ts";
import { readJsonObject, writeAtomically } from "../../launcher/files.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { type Verdict, verifyCase } from "../../launcher/verify/verify.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { ORACLES } from "../check/oracles.ts";
import { type Changes, generate } from "../generate.ts";
import { loadFamilies } from "../load.ts";
import type { Family } from "../model.ts";
import { generateOrUndo } from "../transaction.ts";
import { filesUnder, readSource as readFile } from "../tree.ts";
import { infer } from "./infer.ts";
import { isUnedited, unusedPatterns, withoutMark } from "./mark.ts";
import type { Report } from "./report.ts";
import { readSource, retypedConfig } from "./source.ts";

export interface Settled extends Changes {
  /** If the descriptor was inferred again. */
  readonly report?: Report | undefined;
}

/** The recorder gives a case its checkpoint's model_type, and `--model-type` may have given the family another. */
export function adoptCase(folder: string, { modelTypes }: Family): void {
  const source = { folder, config: readJsonObject(join(folder, "config.json")) };
  if (!modelTypes.includes(String(source.config.model_type)))
    writeAtomically(join(folder, "config.json"), retypedConfig(source, modelTypes[0] as string));
}

async function requirePassing(root: string, { id, file }: Family, cases: readonly string[]): Promise<void> {
  const host = workspaceHost(root);
  const failed: Verdict[] = [];
  for (const folder of cases) failed.push(...[await verifyCase(host, folder, {})].filter(({ passed }) => !passed));
  if (failed.length === 0) return;
  const mend = `${id} stays unverified. Correct ${file}, then run \`coli-gen family settle ${id}\`.`;
  throw new Refusal([...failed.map(verdictLine), mend].join("\n"));
}

export async function settleFamily(root: string, id: string): Promise<Settled> {
  const families = await loadFamilies(root);
  const family = selectFamilies(families, [id])[0] as Family;
  const { file, modelTypes, defaultModel } = family;
  if (!family.unverified)
    throw new Refusal(`${id} is not marked unverified. \`coli verify --family ${id}\` checks it.`);
  const cases = casesOf(join(root, ORACLES), id);
  if (cases.length === 0) {
    throw new Refusal(
      `${id} has no oracle case. Make one with \`coli-gen oracle record --from CHECKPOINT --out ${ORACLES}/${id}/recorded\`.`,
    );
  }
  const before = readFile(root, file);
  const hasWeights = (folder: string): boolean =>
    filesUnder(root, relative(root, folder)).some((path) => /\.safetensors$/i.test(path));
  const [only, ...others] = cases;
  const { report, descriptor } =
    isUnedited(before) && only && others.length === 0 && hasWeights(only)
      ? await infer(
          root,
          readSource(only),
          { id, modelType: modelTypes[0] as string, defaultModel },
          unusedPatterns(file, before),
        )
      : { report: undefined, descriptor: undefined };
  if (!report?.verified) {
    generate(root, families);
    await requirePassing(root, family, cases);
  }
  const after = report?.verified && descriptor ? descriptor : withoutMark(file, before);
  const put = (text: string) => () => writeAtomically(join(root, file), text);
  const { written, removed } = await generateOrUndo(root, put(after), put(before));
  return { report: report?.verified ? report : undefined, written: [file, ...written], removed };
}
