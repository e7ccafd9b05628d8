// Loops and branches around an engine's declarations or calls.
import type { Action, Declaration, StepOver } from "../model.ts";
import { indent } from "./c-layout.ts";
import { C, print } from "./terms.ts";

export interface StepPrinter<Leaf> {
  /** The condition of the loop over `count` layers. */
  layerCondition(count: string): string;
  /** The declaration of `w`, the current layer. */
  readonly currentLayer: string;
  /** A statement to follow the loop. */
  readonly afterLayers?: string;
  leaf(step: Leaf, depth: number): string[];
}

export function printSteps<Leaf extends Declaration | Action>(
  steps: readonly StepOver<Leaf>[],
  printer: StepPrinter<Leaf>,
  depth = 1,
): string[] {
  const pad = indent(depth);
  const inner = (body: readonly StepOver<Leaf>[]): string[] => printSteps(body, printer, depth + 1);
  const lines = steps.flatMap((step) => {
    if (step.kind === "layers") {
      const first = step.first ? print(step.first, C) : "0";
      const head = `${pad}for (int64_t layer = ${first}; ${printer.layerCondition(print(step.count, C))}; layer++) {`;
      const after = printer.afterLayers ? [pad + printer.afterLayers] : [];
      return ["", head, `${pad}  ${printer.currentLayer}`, "", ...inner(step.body), `${pad}}`, ...after, ""];
    }
    if (step.kind !== "branch") return printer.leaf(step, depth);
    const test = `${pad}if (${print(step.condition, C)})`;
    const [yes, no] = [inner(step.yes), inner(step.no)];
    const short = `${test} ${yes[0]?.trimStart()}`;
    if (no.length === 0 && yes.length === 1 && short.length <= 120 && !/\n|^\s*if /.test(yes[0] as string))
      return [short];
    return [`${test} {`, ...yes, ...(no.length > 0 ? [`${pad}} else {`, ...no] : []), `${pad}}`];
  });
  // Single blank lines, and none at either end.
  const spaced = lines.filter((line, index) => line !== "" || (index > 0 && lines[index - 1] !== ""));
  return spaced.at(-1) === "" ? spaced.slice(0, -1) : spaced;
}
