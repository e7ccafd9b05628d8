import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { readJsonObject } from "../launcher/files.ts";
import { PACKAGE_ROOT } from "./package-root.ts";

/** The folder itself comes first. */
function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

function isInstalled(folder: string): boolean {
  return folder.split(sep).includes("node_modules");
}

/** Whether "coli" means this very package there, be it installed, hoisted or linked. */
function seesPackage(folder: string): boolean {
  const installed = ancestorsOf(folder)
    .map((each) => join(each, "node_modules/coli"))
    .find(existsSync);
  return installed !== undefined && realpathSync(installed) === PACKAGE_ROOT;
}

function dependsOnPackage(folder: string): boolean {
  try {
    const { dependencies, devDependencies } = readJsonObject(join(folder, "package.json"));
    return [dependencies, devDependencies].some((names) => Object.hasOwn(names ?? {}, "coli"));
  } catch {
    return false; // npm says what is wrong with it
  }
}

/** The folders at or above this one that are someone's package, nearest first. */
function packagesAround(folder: string): string[] {
  return ancestorsOf(folder).filter((each) => !isInstalled(each) && existsSync(join(each, "package.json")));
}

/** The project that a command run in `cwd` works on. A clone works on itself, unless `cwd` is in a project that links it. */
export function findRoot(cwd = process.cwd()): string {
  const packages = packagesAround(cwd);
  if (packages[0] === PACKAGE_ROOT) return PACKAGE_ROOT;
  const users = packages.filter(seesPackage);
  const user = users.find(dependsOnPackage) ?? users[0];
  if (user || !isInstalled(PACKAGE_ROOT)) return user ?? PACKAGE_ROOT;
  // Called from outside its project, or it has none: it is global, or in npx's cache.
  const owner = packagesAround(PACKAGE_ROOT).find((each) => seesPackage(each) && basename(dirname(each)) !== "_npx");
  return owner ?? packages[0] ?? cwd;
}
