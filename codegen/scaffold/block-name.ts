// A new block's name becomes a TypeScript export, a C function and the names of four files.
import { basename } from "node:path";
import { ts } from "ts-morph";
import { Refusal } from "../../launcher/errors.ts";
import { BLOCKS, KERNELS, layersOf } from "../../workspace/overlay.ts";
import { mentions } from "../check/names.ts";
import * as language from "../index.ts";
import { camelCase, isFieldName, plainName, snakeCase } from "../language/names.ts";
import type { Family } from "../model.ts";
import { filesUnder, kindOf, readSource } from "../tree.ts";

/** Short enough for the scaffolds' lines to stay within 120 columns. */
const LONGEST = 32;
const NEWER_C_WORDS = /^(asm|alignas|alignof|constexpr|nullptr|static_assert|thread_local|typeof_unqual)$/;
const WINDOWS_DEVICES = /^(con|prn|aux|nul|com\d|lpt\d)$/;
/** What the block's template declares itself. */
const TEMPLATE_WORDS = ["arithmetic", "routeKernel"];

export interface BlockName {
  /** softLimit */
  readonly camel: string;
  /** soft_limit */
  readonly snake: string;
  /** soft-limit */
  readonly kebab: string;
}

function isReserved({ camel, snake }: BlockName): boolean {
  return (
    !isFieldName(camel) ||
    ts.identifierToKeywordKind(ts.factory.createIdentifier(camel)) !== undefined ||
    camel in globalThis ||
    NEWER_C_WORDS.test(snake) ||
    WINDOWS_DEVICES.test(snake)
  );
}

/** Any of the three spellings gives all three. */
export function parseBlockName(given: string): BlockName {
  const snake = snakeCase(given).replaceAll("-", "_");
  if (!/^[a-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$/.test(given) || snake.length > LONGEST) {
    throw new Refusal(
      `${JSON.stringify(given)} is not a valid block name. Use up to ${LONGEST} letters, digits and single dashes, starting with a lower-case letter, as in soft-limit.`,
    );
  }
  const name = { camel: camelCase(snake), snake, kebab: snake.replaceAll("_", "-") };
  if (isReserved(name))
    throw new Refusal(`"${given}" is a reserved word in C, TypeScript or file names. Choose another name.`);
  return name;
}

/** The names of a layer's blocks, kernels and runtime functions, each with the file that has it. */
function claimsOf(layer: string): [name: string, path: string][] {
  const paths = [BLOCKS, KERNELS, "native/runtime"].flatMap((folder) => filesUnder(layer, folder));
  return paths
    .filter((path) => kindOf(layer, path) === "file")
    .flatMap((path) => {
      const pattern = path.startsWith(BLOCKS) ? /^export (?:const|function) (\w+)/gm : /\bcoli_(\w+)/g;
      const declared = [...readSource(layer, path).matchAll(pattern)].map(([, name]) => name as string);
      const own = path.startsWith("native/runtime") ? [] : [basename(path).replace(/\..*/, "")];
      return [...own, ...declared].map((name): [string, string] => [name, path]);
    });
}

export function requireFreeName(root: string, { camel, snake, kebab }: BlockName, families: readonly Family[]): void {
  for (const { id, modelTypes } of families) {
    const names = [id, ...modelTypes];
    const spelt = mentions(new Map([[snake, []]]), names).length > 0;
    if (spelt || names.map(plainName).includes(plainName(snake)))
      throw new Refusal(`"${kebab}" names the family ${id}. Name a block by its mechanism instead.`);
  }
  const claims = [
    ...layersOf(root).flatMap((layer) =>
      claimsOf(layer).map(([name, path]) => [name, layer === root ? path : `the built-in ${path}`] as const),
    ),
    ...[...Object.keys(language), ...TEMPLATE_WORDS].map((name) => [name, "the descriptor language"] as const),
    ["forward", "the generated engines"] as const,
  ];
  const [name, owner] = claims.find(([name]) => plainName(name) === plainName(camel)) ?? [];
  if (owner) throw new Refusal(`"${kebab}" is taken: ${owner} has the name ${name}. Choose another name.`);
}
