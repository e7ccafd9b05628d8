import { existsSync, realpathSync } from "node:fs";
import { dirname, join, sep } from "node:path";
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
  const { dependencies, devDependencies } = readJsonObject(join(folder, "package.json"));
  return [dependencies, devDependencies].some((names) => Object.hasOwn(names ?? {}, "coli"));
}

/** The project that a command run in `cwd` works on. A clone works on itself, unless `cwd` is in a project that links it. */
export function findRoot(cwd = process.cwd()): string {
  const packages = ancestorsOf(cwd).filter((each) => !isInstalled(each) && existsSync(join(each, "package.json")));
  if (packages[0] === PACKAGE_ROOT) return PACKAGE_ROOT;
  const users = packages.filter(seesPackage);
  return users.find(dependsOnPackage) ?? users[0] ?? (isInstalled(PACKAGE_ROOT) ? (packages[0] ?? cwd) : PACKAGE_ROOT);
}
