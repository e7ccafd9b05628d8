// What `coli-gen family add --from FOLDER` and `family settle` print.
import type { Changes } from "../codegen/generate.ts";
import { addInferred } from "../codegen/infer/add.ts";
import { formatReport, type Report } from "../codegen/infer/report.ts";
import { settleFamily } from "../codegen/infer/settle.ts";
import { verdictLine } from "../launcher/commands/verify.ts";
import { Refusal } from "../launcher/errors.ts";
import { print, printJson } from "../launcher/output.ts";

function changeLines({ written, removed }: Changes): string[] {
  return [...written.map((path) => `wrote    ${path}`), ...removed.map((path) => `removed  ${path}`)];
}

function closing({ id, verified, unverified, guessed, verdict, next }: Report): string {
  const left =
    guessed.length > 0 ? ` What is listed under "Guessed" is still a guess, and has a comment in the file.` : "";
  if (verified) return `Added families/${id}.ts, which passes its case.${left} Try it with \`${next}\`.`;
  const action = verdict?.passed === false ? "Correct it, then run" : "This makes its case and settles it";
  return `Added families/${id}.ts, marked UNVERIFIED: ${unverified}. It runs, but no release has it. ${action}:\n  ${next}`;
}

export async function addFromFolder(
  root: string,
  id: string,
  folder: string,
  { modelType, json }: { modelType?: string; json?: boolean },
): Promise<void> {
  const report = await addInferred(root, id, folder, modelType);
  if (json) printJson(report);
  else print(formatReport(report));
  if (report.unplaced.length > 0) {
    const missing = report.unplaced.map(
      ({ mechanism, tensors }) => mechanism + (tensors[0] ? ` (${JSON.stringify(tensors[0])})` : ""),
    );
    throw new Refusal(
      `${folder}: there is no block for ${missing.join("; ")}. Nothing was written. \`coli-gen block add NAME\` starts a block.`,
    );
  }
  if (!json)
    print(
      [...(report.verdict ? [verdictLine(report.verdict)] : []), ...changeLines(report), closing(report)].join("\n"),
    );
}

export async function settle(root: string, id: string, { json }: { json?: boolean }): Promise<void> {
  const settled = await settleFamily(root, id);
  if (json) return printJson({ id, verified: true, ...settled });
  const report = settled.report ? [formatReport(settled.report)] : [];
  print([...report, ...changeLines(settled), `${id} passes its cases, and is no longer marked unverified.`].join("\n"));
}
