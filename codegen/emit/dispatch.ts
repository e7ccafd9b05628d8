// The table that every command of the launcher dispatches on.
import { type StatementStructures, StructureKind, VariableDeclarationKind } from "ts-morph";
import { camelCase, firstFree } from "../language/names.ts";
import type { Family } from "../model.ts";
import { backendRows } from "./backends.ts";

export function dispatchTable(families: readonly Family[]): StatementStructures[] {
  const aliases = new Map<string, string>();
  /** The name under which the table imports the adapter at planner/PATH.ts. */
  const describer = (path: string): string => {
    const wanted = camelCase(`describe_${path.replace("/", "_")}`);
    const alias = firstFree([wanted], (name) => ![...aliases.values()].includes(name));
    aliases.set(path, alias);
    return alias;
  };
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
        towers,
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
        backends: backendRows(families[index] as Family),
      });
      const describe = describer(id);
      const each = towers.map(
        ({ modality, when }) =>
          `${modality}: { when: ${JSON.stringify(when)}, describe: ${describer(`${id}/${modality}`)} }`,
      );
      const towerEntries = each.length > 0 ? `, towers: { ${each.join(", ")} }` : "";
      return `{\n${data.slice(1, -1)}, describe: ${describe}${towerEntries} }`;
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
    ...[...aliases].map(
      ([path, alias]): StatementStructures => ({
        kind: StructureKind.ImportDeclaration,
        namedImports: [{ name: "describe", alias }],
        moduleSpecifier: `./planner/${path}.ts`,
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
