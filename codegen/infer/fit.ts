// Compares what a finished descriptor declares with the checkpoint's headers.
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { describeConfig } from "../../launcher/model/checkpoint.ts";
import { JsonConfig } from "../../launcher/model/config-reader.ts";
import type { Source } from "./source.ts";
import type { Unplaced } from "./unplaced.ts";

export function misfits(family: FamilyEntry, { folder, config, shapes }: Source): Unplaced[] {
  const reader = new JsonConfig(`${folder}/config.json`, config);
  const { inventory } = describeConfig(family, reader, (tensor) => shapes.has(tensor));
  const problems = new Set<string>();
  for (const { view } of inventory.everyWeight()) {
    const stored = shapes.get(view.name);
    const wanted = String(view.shape);
    if (String(stored) === wanted) continue;
    const name = view.name.replace(/\.\d+(?=\.)/g, ".N");
    problems.add(
      `${name} ${stored ? `[${stored.join(", ")}]` : "is missing"}, where the block reads [${wanted.replaceAll(",", ", ")}]`,
    );
  }
  return problems.size > 0 ? [{ mechanism: "another form of a known block", tensors: [...problems] }] : [];
}
