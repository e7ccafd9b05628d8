// `family add` and `family remove`. Either leaves the tree as it was if it fails.

import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { Project, SyntaxKind } from "ts-morph";
import type { z } from "zod";
import { Refusal } from "../launcher/errors.ts";
import { writeAtomically } from "../launcher/files.ts";
import { homeOf, isBuiltIn } from "../workspace/overlay.ts";
import { copyBuiltInImports, removeUnusedCopies, withPortableImports } from "./built-in-imports.ts";
import { readProductCode } from "./check/code.ts";
import { mentions } from "./check/names.ts";
import { ORACLES } from "./check/oracles.ts";
import { type Changes, render, write } from "./generate.ts";
import { familyId, modelType } from "./language/family.ts";
import { descriptorFiles, loadFamilies } from "./load.ts";
import type { Family } from "./model.ts";
import { generateOrUndo } from "./transaction.ts";
import { filesUnder, kindOf, readSource, removeEmptyFolders } from "./tree.ts";

function requireValid(what: string, schema: z.ZodString, name: string): void {
  const issue = schema.safeParse(name).error?.issues[0];
  if (issue) throw new Refusal(`${JSON.stringify(name)} is not a valid ${what}: ${issue.message}.`);
}

/** The file or folder that would be the same as `path` where names ignore case. */
function namesake(root: string, path: string): string | undefined {
  const folder = dirname(path);
  const names = kindOf(root, folder) === "folder" ? readdirSync(join(root, folder)) : [];
  return names.map((name) => `${folder}/${name}`).find((each) => each.toLowerCase() === path.toLowerCase());
}

export function requireFreeNames(root: string, families: readonly Family[], id: string, type: string): void {
  requireValid("family id", familyId, id);
  requireValid("model_type", modelType, type);
  if (isBuiltIn(root, id)) throw new Refusal(`${id} is a built-in family. Choose another id.`);
  if (families.some((family) => family.id === id))
    throw new Refusal(`families/${id}.ts already exists. Choose another id.`);
  const taken = [`${ORACLES}/${id}`, `families/${id}.ts`, `families/${id}.jinja`]
    .map((path) => namesake(root, path))
    .find(Boolean);
  if (taken) throw new Refusal(`${taken} already exists. Move it away, or choose another id.`);
  const engine = families.find(({ binary }) => binary === `coli-${id}`);
  if (engine) throw new Refusal(`${engine.file} already names its engine coli-${id}. Choose another id.`);
  const owner = families.find(({ modelTypes }) => modelTypes.includes(type));
  if (owner) {
    const claimant = isBuiltIn(root, owner.id) ? `the built-in family ${owner.id}` : owner.file;
    throw new Refusal(`model_type "${type}" is already claimed by ${claimant}. Pass another with --model-type.`);
  }
  const [mention] = mentions(readProductCode(root), [id, type]);
  if (mention) {
    throw new Refusal(
      `"${mention.name}" is a word in ${mention.place}, where the drift check would take it for the family. Choose a more distinctive name.`,
    );
  }
}

/** The descriptor's text under new names. Its binary goes back to the default, which follows the id, as its template does. */
function renamed({ file, chat }: Family, source: string, id: string, type: string): string {
  const script = new Project({ useInMemoryFileSystem: true, skipLoadingLibFiles: true }).createSourceFile(
    "descriptor.ts",
    source,
  );
  const literal = script
    .getDescendantsOfKind(SyntaxKind.ObjectLiteralExpression)
    .find((object) => object.getProperty("id") && object.getProperty("modelTypes"));
  if (!literal) throw new Refusal(`${file} can't be copied: its id and modelTypes are not in one object literal.`);
  literal.getPropertyOrThrow("id").replaceWithText(`id: ${JSON.stringify(id)}`);
  literal.getPropertyOrThrow("modelTypes").replaceWithText(`modelTypes: [${JSON.stringify(type)}]`);
  literal.getProperty("binary")?.remove();
  if (chat) {
    const property = `chat: { template: "${id}.jinja" }`;
    if (!literal.getProperty("chat")?.replaceWithText(property))
      literal.insertProperty(literal.getProperties().length, property);
  }
  return script.getFullText();
}

function copyCases(root: string, from: Family, id: string, type: string): void {
  const cases = join(homeOf(root, from.id), ORACLES, from.id);
  if (!existsSync(cases)) return;
  // By content, since a copy of a read-only package's files would be read-only too.
  for (const name of readdirSync(cases, { recursive: true, encoding: "utf8" }))
    if (kindOf(cases, name) === "file") writeAtomically(join(root, ORACLES, id, name), readFileSync(join(cases, name)));
  for (const path of filesUnder(root, `${ORACLES}/${id}`).filter((path) => path.endsWith(".json"))) {
    const retyped = readSource(root, path).replace(
      /("model_type"\s*:\s*)"([^"]*)"/g,
      (whole, key: string, value: string) => (from.modelTypes.includes(value) ? key + JSON.stringify(type) : whole),
    );
    writeAtomically(join(root, path), retyped);
  }
}

export function deleteSources(root: string, id: string): void {
  for (const name of [`${id}.ts`, `${id}.jinja`]) rmSync(join(root, "families", name), { force: true });
  rmSync(join(root, ORACLES, id), { recursive: true, force: true });
  removeUnusedCopies(root);
  for (const folder of [ORACLES, "families"]) removeEmptyFolders(root, folder);
}

/** The family that a new one starts from when none is named: the one with the fewest blocks. */
function simplest(families: readonly Family[]): Family | undefined {
  return families.filter(({ unverified }) => !unverified).sort((a, b) => a.blocks.length - b.blocks.length)[0];
}

export async function addFamily(
  root: string,
  id: string,
  options: { from?: string; modelType?: string },
): Promise<Changes> {
  const type = options.modelType ?? id;
  const families = await loadFamilies(root);
  const from = options.from === undefined ? simplest(families) : families.find((family) => family.id === options.from);
  if (!from) {
    throw new Refusal(
      `--from ${options.from ?? ""} is neither a folder with a config.json nor a family's id. Choose from: ${families.map((family) => family.id).join(", ")}.`,
    );
  }
  requireFreeNames(root, families, id, type);
  const builtIn = isBuiltIn(root, from.id);
  const source = readSource(homeOf(root, from.id), from.file);
  const descriptor = renamed(from, builtIn ? withPortableImports(source) : source, id, type);
  const copy = (): void => {
    if (builtIn) copyBuiltInImports(root, from.file);
    writeAtomically(join(root, "families", `${id}.ts`), descriptor);
    if (from.chat) writeAtomically(join(root, "families", `${id}.jinja`), from.chat.source);
    copyCases(root, from, id, type);
  };
  return generateOrUndo(root, copy, () => deleteSources(root, id));
}

export async function removeFamily(root: string, id: string): Promise<Changes> {
  requireValid("family id", familyId, id);
  const files = descriptorFiles(root);
  const others = files.filter((file) => file !== `families/${id}.ts`);
  if (others.length === files.length && !existsSync(join(root, ORACLES, id))) {
    if (isBuiltIn(root, id)) throw new Refusal(`${id} is a built-in family. Only the project's own can be removed.`);
    throw new Refusal(`There is no family "${id}". \`coli-gen family list\` shows those there are.`);
  }
  // The family itself isn't loaded, so a broken one can be removed; the others must generate before anything goes.
  const families = await loadFamilies(root, others);
  const importer = others.find((file) =>
    ["ts", "js"].some((end) => readSource(root, file).includes(`"./${id}.${end}"`)),
  );
  if (importer) throw new Refusal(`${importer} imports families/${id}.ts. Remove or change it first.`);
  const borrower = families.find(({ chat }) => chat?.template === `${id}.jinja`);
  if (borrower) throw new Refusal(`${borrower.file} names families/${id}.jinja. Remove or change it first.`);
  render(root, families);
  deleteSources(root, id);
  return write(root, render(root, families));
}
