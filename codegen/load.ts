import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Template } from "@huggingface/jinja";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { loadSource } from "../workspace/load-source.ts";
import type { evaluateFamily } from "./language/family.ts";
import type { Family } from "./model.ts";
import { kindOf, readSource } from "./tree.ts";

/** Paths from the root, in the order of the families' ids. */
export function descriptorFiles(root: string): string[] {
  const names = readdirSync(join(root, "families")).filter((name) => /^[^.].*\.ts$/.test(name));
  return names
    .map((name) => name.slice(0, -3))
    .sort()
    .map((id) => `families/${id}.ts`);
}

interface Bundle {
  evaluateFamily: typeof evaluateFamily;
  descriptors: (() => { default: unknown })[];
}

function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && !Object.isFrozen(value) && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}

function readTemplate(root: string, name: string): string {
  const path = `families/${name}`;
  if (kindOf(root, path) !== "file") throw new Error(`chat.template: ${path} is missing`);
  const source = readSource(root, path);
  try {
    new Template(source);
  } catch (error) {
    throw new Error(`chat.template: ${path} is not valid Jinja (${messageOf(error)})`);
  }
  return source;
}

/** Families that claim the same name, each clash with both files. */
function clashes(families: readonly Family[]): string[] {
  const owners = new Map<string, string>();
  return families.flatMap(({ file, id, binary, modelTypes }) => {
    const claims = [["id", id], ["binary", binary], ...modelTypes.map((type) => ["model_type", type])];
    const problems = claims.flatMap(([field, name]) => {
      const owner = owners.get(`${field} ${name}`);
      if (!owner) owners.set(`${field} ${name}`, file);
      return owner
        ? [`${file}: ${field} "${name}" is also claimed by ${owner}. Change one, then run \`coli-gen generate\`.`]
        : [];
    });
    if (file === `families/${id}.ts`) return problems;
    return [...problems, `${file}: id "${id}" must match the file's name. Rename one, then run \`coli-gen generate\`.`];
  });
}

/** Evaluates every descriptor, and refuses with all their mistakes at once. */
export async function loadFamilies(root: string, files = descriptorFiles(root)): Promise<Family[]> {
  // The evaluator is bundled with the descriptors, so that both see one copy of the language's classes.
  const bundle = await loadSource<Bundle>(
    root,
    `export { evaluateFamily } from "./codegen/language/family.ts";
     export const descriptors = [${files.map((file) => `() => require(${JSON.stringify(`./${file}`)})`).join(", ")}];`,
    "Correct it, then run `coli-gen generate`.",
  );
  const problems: string[] = [];
  const families = files.flatMap((file, index) => {
    try {
      return [
        deepFreeze(
          bundle.evaluateFamily(bundle.descriptors[index]?.().default, file, (name) => readTemplate(root, name)),
        ),
      ];
    } catch (error) {
      problems.push(`${file}: ${messageOf(error)}. Correct it, then run \`coli-gen generate\`.`);
      return [];
    }
  });
  problems.push(...clashes(families));
  if (problems.length > 0) throw new Refusal(problems.join("\n"));
  return families;
}
