// After recording: verifies the cases that belong to a family, and says what is left to do.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ORACLES } from "../../codegen/check/oracles.ts";
import { generate } from "../../codegen/generate.ts";
import { formatReport } from "../../codegen/infer/report.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { verdictLine } from "../../launcher/commands/verify.ts";
import { Refusal } from "../../launcher/errors.ts";
import { print, printJson } from "../../launcher/output.ts";
import { readCase } from "../../launcher/verify/cases.ts";
import { type Verdict, verifyCase } from "../../launcher/verify/verify.ts";
import { workspaceHost } from "../host.ts";

interface Finished {
  readonly case: string;
  readonly model_type: string;
  readonly verdict?: Verdict;
  readonly next: string;
}

/** The ID of families/oracle/ID/CASE. */
function ownerOf(root: string, folder: string): string | undefined {
  const [parent, oracles] = [dirname(realpathSync(folder)), join(root, ORACLES)];
  return existsSync(oracles) && dirname(parent) === realpathSync(oracles) ? basename(parent) : undefined;
}

export async function finish(root: string, folders: readonly string[], { json }: { json?: boolean }): Promise<void> {
  if (!json) for (const folder of folders) print(`Recorded ${folder}.`);
  const families = await loadFamilies(root);
  for (const family of families.filter(({ unverified }) => unverified)) {
    const own = folders.filter((folder) => ownerOf(root, folder) === family.id);
    if (own.length === 0) continue;
    const { adoptCase, settleFamily } = await import("../../codegen/infer/settle.ts");
    for (const folder of own) adoptCase(folder, family);
    const { report } = await settleFamily(root, family.id);
    if (!json && report) print(formatReport(report));
    if (!json) print(`${family.id} is no longer marked unverified.`);
  }
  // What is generated depends on which cases a family has.
  if (folders.some((folder) => ownerOf(root, folder))) generate(root, await loadFamilies(root));
  const host = workspaceHost(root);

  const finishCase = async (folder: string): Promise<Finished> => {
    const { modelType } = readCase(folder);
    const [owner, family] = [ownerOf(root, folder), families.find(({ modelTypes }) => modelTypes.includes(modelType))];
    const about = { case: folder, model_type: modelType };
    if (!family) {
      const add = `\`coli-gen family add ID --from ${folder}\``;
      return {
        ...about,
        next: `No family runs "${modelType}" yet. ${owner ? `Move the case out of ${ORACLES}, and add` : "Add"} one with ${add}.`,
      };
    }
    if (owner !== family.id)
      return {
        ...about,
        next: `Try it with \`coli verify ${folder}\`. To ship it, move it into ${ORACLES}/${family.id}/.`,
      };
    const verdict = await verifyCase(host, folder, {});
    const next = verdict.passed
      ? `Commit ${folder} and generated/.`
      : `Correct ${family.file}, then run \`coli verify --family ${family.id}\`.`;
    return { ...about, verdict, next };
  };

  const cases: Finished[] = [];
  for (const folder of folders) {
    const finished = await finishCase(folder);
    cases.push(finished);
    if (!json) print([...(finished.verdict ? [verdictLine(finished.verdict)] : []), finished.next].join("\n"));
  }
  const failed = cases.filter(({ verdict }) => verdict?.passed === false);
  if (json) printJson({ passed: failed.length === 0, cases });
  if (failed.length > 0)
    throw new Refusal(`Recorded, but the engine fails ${failed.map((each) => each.case).join(", ")}.`);
}
