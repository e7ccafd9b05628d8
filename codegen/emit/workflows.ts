import { PLATFORMS } from "../../launcher/family-table.ts";
import { TARGETS } from "../../workspace/targets.ts";
import type { Family } from "../model.ts";

export const WORKFLOWS = ".github/workflows";

/** A JSON string is a YAML string, whereas a bare id such as `null` or `on` is not. */
const quoted = (text: string): string => JSON.stringify(text);

/** What the workflows' templates see: the runner that builds, and a matrix row for each target that has a family. */
export function workflowContext(families: readonly Family[]): object {
  const matrix = PLATFORMS.flatMap((target) => {
    const ids = families.filter(({ platforms }) => platforms.includes(target)).map(({ id }) => id);
    if (ids.length === 0) return [];
    return [
      {
        target: quoted(target),
        runner: quoted(TARGETS[target].runner),
        families: ids.map(quoted),
      },
    ];
  });
  return { runner: quoted(TARGETS["linux-x64"].runner), matrix };
}
