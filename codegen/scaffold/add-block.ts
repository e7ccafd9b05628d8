// `block add`. It leaves the tree as it was if it fails.
import { lstatSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import Handlebars from "handlebars";
import { Refusal } from "../../launcher/errors.ts";
import { writeAtomically } from "../../launcher/files.ts";
import { BLOCKS, KERNELS, packageOf } from "../../workspace/overlay.ts";
import { formatScripts } from "../format.ts";
import { type Changes, render, write } from "../generate.ts";
import { loadFamilies } from "../load.ts";
import { kindOf, readSource } from "../tree.ts";
import { type BlockName, parseBlockName, requireFreeName } from "./block-name.ts";
import { SCAFFOLD_ROLES, type ScaffoldRole, type ScaffoldRoleName } from "./roles.ts";

const COLUMNS = 120;

export interface AddedBlock extends Changes {
  /** What to do next, in order. */
  readonly steps: string[];
}

/** Broken where clang-format would break it. */
function prototypeOf(symbol: string): string {
  const parts = [`void ${symbol}(ColiRun *run, float *x, int64_t width, double limit)`, `COLI_KERNEL(${symbol});`];
  return parts.join(parts.join(" ").length > COLUMNS ? "\n    " : " ");
}

function scaffold(root: string, { camel, snake, kebab }: BlockName, role: ScaffoldRole): Map<string, string> {
  const symbol = `coli_${snake}`;
  const stem = `${role.folder}/${snake}`;
  const fields = {
    ...role,
    block: camel,
    symbol,
    header: `${stem}.h`,
    prototype: prototypeOf(symbol),
    isRouter: role === SCAFFOLD_ROLES.router,
  };
  const fill = (template: string): string =>
    Handlebars.compile(readSource(packageOf(root), `templates/scaffolds/${template}.hbs`), {
      noEscape: true,
      strict: true,
    })(fields);
  const files = new Map([[`${BLOCKS}/${kebab}.ts`, fill("block.ts")]]);
  for (const ending of ["h", "c", "cases.c"]) files.set(`${KERNELS}/${stem}.${ending}`, fill(`kernel.${ending}`));
  formatScripts(files);
  return files;
}

function nextSteps({ camel, snake, kebab }: BlockName, { folder, usage }: ScaffoldRole): string[] {
  const stem = `${KERNELS}/${folder}/${snake}`;
  return [
    `Write the arithmetic in ${stem}.c, and its plain reference in ${stem}.cases.c.`,
    `Compare and time it: \`coli kernels ${kebab} --bench\`.`,
    `In a descriptor, import { ${camel} } from "../${BLOCKS}/${kebab}.ts" and use ${camel}({ ${usage} }).`,
    "Compile that family: `coli build --family ID`.",
  ];
}

/** The outermost part of the path that writing it would create. */
function firstNew(root: string, path: string): string {
  const parent = posix.dirname(path);
  const kind = kindOf(root, parent);
  if (kind === "file") throw new Refusal(`${parent} is a file, but must be a folder. Move it away.`);
  const created = kind ? path : firstNew(root, parent);
  if (lstatSync(join(root, created), { throwIfNoEntry: false }))
    throw new Refusal(`${created} is in the way. Move it away, or choose another name.`);
  return created;
}

export async function addBlock(root: string, given: string, roleName: ScaffoldRoleName): Promise<AddedBlock> {
  const name = parseBlockName(given);
  const families = await loadFamilies(root);
  requireFreeName(root, name, families);
  const role = SCAFFOLD_ROLES[roleName];
  const files = scaffold(root, name, role);
  const created = [...files.keys()].map((path) => firstNew(root, path));
  try {
    for (const [path, text] of files) writeAtomically(join(root, path), text);
    const { written, removed } = write(root, render(root, families));
    return { written: [...files.keys(), ...written], removed, steps: nextSteps(name, role) };
  } catch (error) {
    for (const path of created) rmSync(join(root, path), { recursive: true, force: true });
    throw error;
  }
}
