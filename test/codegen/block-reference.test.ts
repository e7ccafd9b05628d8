import { basename } from "node:path";
import { expect, test } from "vitest";
import { blockReferences } from "../../codegen/reference/blocks.ts";
import { filesUnder } from "../../codegen/tree.ts";
import { ROOT } from "../support/commands.ts";
import { read } from "../support/workspace.ts";

const files = filesUnder(ROOT, "codegen/blocks");
const references = blockReferences(new Map(files.map((path) => [basename(path, ".ts"), read(ROOT, path)])));

test("the reference has every block, with the options that it accepts", async () => {
  expect(references).toHaveLength(files.flatMap((path) => read(ROOT, path).match(/defineBlock\(/g) ?? []).length);
  for (const { name, module, options } of references) {
    const block = (await import(`../../codegen/blocks/${module}.ts`))[name];
    const names = options.map((option) => option.name).filter((option) => !option.includes("."));
    expect(() => block({ unheardOf: 1 })).toThrow(new RegExp(`the options are ${names.join(", ")}$`));
  }
});

test("an option shows what it takes, its default and its comment", () => {
  const source = `const shared = {
      /** Two
      * lines. */ sizes: z
        .tuple([option.size, option.size]).default([1, 2]) };
    /** Halves. */
    export const half = defineBlock({ name: "half", role: normRole, build() {}, options: {
      ...shared, inner: z.strictObject({ kind: z.enum(["a", "b"]), use: routerRole.option }).optional() } });`;
  expect(blockReferences(new Map([["half", source]]))).toEqual([
    {
      name: "half",
      module: "half",
      role: "norm",
      comment: "Halves.",
      options: [
        { name: "sizes", takes: "[size, size]", absent: "`[1, 2]`", comment: "Two lines." },
        { name: "inner", takes: "object", absent: "none", comment: "" },
        { name: "inner.kind", takes: '"a" or "b"', absent: "", comment: "" },
        { name: "inner.use", takes: "router block", absent: "", comment: "" },
      ],
    },
  ]);
});
