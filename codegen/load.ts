import { join, resolve } from "node:path";
import { Template } from "@huggingface/jinja";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { loadSource } from "../workspace/load-source.ts";
import { descriptorFiles, isProject, packageOf } from "../workspace/overlay.ts";
import type { evaluateFamily } from "./language/family.ts";
import type { Family } from "./model.ts";
import { kindOf, readSource } from "./tree.ts";

export { descriptorFiles };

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
function clashes(families: readonly Family[], builtIn: readonly Family[]): string[] {
  const owners = new Map<string, string>();
  return families.flatMap((family) => {
    const { file, id, binary, modelTypes } = family;
    const claims = [["id", id], ["binary", binary], ...modelTypes.map((type) => ["model_type", type])];
    const problems = claims.flatMap(([field, name]) => {
      const owner = owners.get(`${field} ${name}`);
      if (!owner) owners.set(`${field} ${name}`, builtIn.includes(family) ? `the built-in family ${id}` : file);
      return owner
        ? [`${file}: ${field} "${name}" is also claimed by ${owner}. Change one, then run \`coli-gen generate\`.`]
        : [];
    });
    if (file === `families/${id}.ts`) return problems;
    return [...problems, `${file}: id "${id}" must match the file's name. Rename one, then run \`coli-gen generate\`.`];
  });
}

/**
 * Evaluates descriptors, and refuses with all their mistakes at once. By default it takes them all, a project's built-in
 * ones first; `files` are some of the root's own.
 */
export async function loadFamilies(root: string, files?: readonly string[]): Promise<Family[]> {
  const base = packageOf(root);
  const builtIn = isProject(root) && !files ? descriptorFiles(base) : [];
  const sources = [
    ...builtIn.map((file) => ({ home: base, file })),
    ...(files ?? descriptorFiles(root)).map((file) => ({ home: root, file })),
  ];
  const imports = sources.map(
    ({ home, file }) => `() => require(${JSON.stringify(home === root ? `./${file}` : join(home, file))})`,
  );
  // The evaluator is bundled with the descriptors, so that both see one copy of the language's classes.
  const bundle = await loadSource<Bundle>(
    root,
    `export { evaluateFamily } from ${JSON.stringify(resolve(base, "codegen/language/family.ts"))};
     export const descriptors = [${imports.join(", ")}];`,
    "Correct it, then run `coli-gen generate`.",
  );
  const problems: string[] = [];
  const families = sources.flatMap(({ home, file }, index) => {
    try {
      return [
        deepFreeze(
          bundle.evaluateFamily(bundle.descriptors[index]?.().default, file, (name) => readTemplate(home, name)),
        ),
      ];
    } catch (error) {
      problems.push(`${file}: ${messageOf(error)}. Correct it, then run \`coli-gen generate\`.`);
      return [];
    }
  });
  problems.push(...clashes(families, families.slice(0, builtIn.length)));
  if (problems.length > 0) throw new Refusal(problems.join("\n"));
  return families;
}
