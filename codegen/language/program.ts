// What a family's text model and its towers share: their options, and the sorting of the steps that they record.
import { z } from "zod";
import type { Action, Declaration, Pin, Program, Step, StepOver, Term } from "../model.ts";
import type { ConfigGroup } from "./config.ts";
import { pinned } from "./fields.ts";
import { under } from "./mistake.ts";

const pinnedValue = z.union([z.string(), z.number(), z.boolean(), z.null()]);
export const pinnedSchema = z.record(z.string(), z.union([pinnedValue, z.array(pinnedValue)])).default({});

export const ofConfig = z.custom<(c: ConfigGroup) => unknown>(
  (value) => typeof value === "function",
  "must be a function of the config",
);

export function pinsFrom(given: z.output<typeof pinnedSchema>): Pin[] {
  return Object.entries(given).map(([key, allowed]) => under("pinned", () => pinned(allowed, key).pin));
}

function isAction(step: Declaration | Action): step is Action {
  return step.kind === "call" || step.kind === "note";
}

/** The steps of one sort, in the loops and branches that hold any. */
function select<Leaf extends Declaration | Action>(
  steps: readonly Step[],
  keep: (step: Declaration | Action) => step is Leaf,
): StepOver<Leaf>[] {
  return steps.flatMap((step): StepOver<Leaf>[] => {
    if (step.kind === "layers") return [{ ...step, body: select(step.body, keep) }];
    if (step.kind !== "branch") return keep(step) ? [step] : [];
    const [yes, no] = [select(step.yes, keep), select(step.no, keep)];
    if (yes.length > 0) return [{ ...step, yes, no }];
    const condition: Term = { kind: "apply", type: "bool", op: "!", args: [step.condition] };
    return no.length > 0 ? [{ kind: "branch", condition, yes: no, no: [] }] : [];
  });
}

export function sortSteps(steps: readonly Step[]): Pick<Program, "declarations" | "forward"> {
  return {
    declarations: select(steps, (step): step is Declaration => !isAction(step)),
    forward: select(steps, isAction),
  };
}

/** The same steps, with no matrix that --quant may take below 8 bits. */
export function atLeastInt8(steps: readonly Step[]): Step[] {
  return steps.map((step) => {
    if (step.kind === "layers") return { ...step, body: atLeastInt8(step.body) };
    if (step.kind === "branch") return { ...step, yes: atLeastInt8(step.yes), no: atLeastInt8(step.no) };
    return step.kind === "matrix" && step.precision === "any" ? { ...step, precision: "at-least-int8" } : step;
  });
}
