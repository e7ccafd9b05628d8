import { Refusal } from "../../launcher/errors.ts";
import { isBuiltIn, isProject } from "../../workspace/overlay.ts";
import { render } from "../generate.ts";
import { loadFamilies } from "../load.ts";
import { readProductCode } from "./code.ts";
import { checkGenerated } from "./generated.ts";
import { checkNames } from "./names.ts";
import { checkEngines, checkKernels } from "./native.ts";
import { checkOracles } from "./oracles.ts";
import { checkProjectKernels } from "./project-kernels.ts";

/** The drift check: every problem, each with its file and the way to mend it. It changes nothing. */
export async function driftProblems(root: string): Promise<string[]> {
  try {
    const families = await loadFamilies(root);
    const code = readProductCode(root);
    return [
      ...checkGenerated(root, render(root, families)),
      ...checkNames(code, families),
      ...checkEngines(code),
      ...(isProject(root) ? checkProjectKernels(root, code) : checkKernels(code)),
      ...checkOracles(
        root,
        families.filter(({ id }) => !isBuiltIn(root, id)),
      ),
    ];
  } catch (error) {
    if (error instanceof Refusal) return error.message.split("\n");
    throw error;
  }
}

export function refuseDrift(problems: readonly string[]): void {
  if (problems.length > 0) throw new Refusal(`the drift check failed:\n${problems.join("\n")}`);
}
