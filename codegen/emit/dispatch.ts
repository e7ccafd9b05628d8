// The table that every command of the launcher dispatches on.
import { type StatementStructures, StructureKind, VariableDeclarationKind } from "ts-morph";
import { camelCase, firstFree } from "../language/names.ts";
import type { Family } from "../model.ts";

export function dispatchTable(families: readonly Family[]): StatementStructures[] {
  const aliases: string[] = [];
  for (const { id } of families)
    aliases.push(firstFree([camelCase(`describe_${id}`)], (name) => !aliases.includes(name)));
  const entries = families.map(
    (
      {
        id,
        modelTypes,
        defaultModel,
        binary,
        historyName,
        platforms,
        capabilities,
        layerKeys,
        chat,
        colibri,
        replies,
        tokenizer,
        companions,
        unverified,
      },
      index,
    ) => {
      const data = JSON.stringify({
        id,
        modelTypes,
        defaultModel,
        binary,
        historyName,
        platforms,
        capabilities,
        layerKeys,
        chat,
        colibri,
        replies,
        tokenizer,
        companions,
        unverified,
      });
      return `{\n${data.slice(1, -1)}, describe: ${aliases[index]} }`;
    },
  );
  // A list of its own, so that a bundle of it holds nothing of the other families.
  const verified = entries.filter((_, index) => !families[index]?.unverified);
  const released = verified.length === entries.length ? "families" : `[${verified.join(", ")}]`;
  return [
    {
      kind: StructureKind.ImportDeclaration,
      isTypeOnly: true,
      namedImports: ["FamilyEntry"],
      moduleSpecifier: "coli/family-table",
    },
    ...families.map(
      ({ id }, index): StatementStructures => ({
        kind: StructureKind.ImportDeclaration,
        namedImports: [{ name: "describe", alias: aliases[index] as string }],
        moduleSpecifier: `./planner/${id}.ts`,
      }),
    ),
    {
      kind: StructureKind.VariableStatement,
      isExported: true,
      declarationKind: VariableDeclarationKind.Const,
      declarations: [{ name: "families", type: "readonly FamilyEntry[]", initializer: `[${entries.join(", ")}]` }],
    },
    {
      kind: StructureKind.VariableStatement,
      isExported: true,
      declarationKind: VariableDeclarationKind.Const,
      declarations: [{ name: "released", type: "readonly FamilyEntry[]", initializer: released }],
    },
  ];
}
