// The npm packages inside the bundle, and which of them imports which.
import { existsSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import type { Metafile } from "esbuild";
import { readJsonObject } from "../../launcher/files.ts";
import { type Component, packageLicence } from "./licences.ts";
import { XGRAMMAR, xgrammarLicence } from "./xgrammar-licence.ts";

export interface BundledPackages {
  readonly packages: readonly Component[];
  /** The purls of those that our own code imports. */
  readonly imports: readonly string[];
}

interface Owner {
  readonly folder: string;
  readonly name: string;
  readonly version: string;
}

/** Goes by package.json and not by the path, which has no node_modules in it where that is a link. */
function ownerOf(path: string): Owner | undefined {
  const folder = dirname(path);
  if (folder === path) return undefined;
  const file = join(folder, "package.json");
  const { name, version } = existsSync(file) ? readJsonObject(file) : {};
  return typeof name === "string" && typeof version === "string" ? { folder, name, version } : ownerOf(folder);
}

function purlOf({ name, version }: Owner): string {
  return `pkg:npm/${name.split("/").map(encodeURIComponent).join("/")}@${encodeURIComponent(version)}`;
}

/** `root` is our package's folder. What lies in `generated` is ours too, though a project's package.json is above it. */
export function bundledPackages(
  root: string,
  { inputs }: Metafile,
  generated = join(root, "generated"),
): BundledPackages {
  const product = readJsonObject(join(root, "package.json")).name;
  const owners = new Map<string, Owner>();
  const purlByInput = new Map<string, string>();
  for (const input of Object.keys(inputs)) {
    if (resolve(root, input).startsWith(generated + sep)) continue;
    const owner = ownerOf(resolve(root, input));
    if (!owner || owner.name === product) continue;
    owners.set(purlOf(owner), owner);
    purlByInput.set(input, purlOf(owner));
  }
  /** Without a purl, those of our own code. */
  const importsOf = (purl?: string): string[] => {
    const imported = Object.entries(inputs)
      .filter(([input]) => purlByInput.get(input) === purl)
      .flatMap(([, { imports }]) => imports.flatMap(({ path }) => purlByInput.get(path) ?? []));
    return [...new Set(imported)].filter((other) => other !== purl).sort();
  };
  const packages = [...owners]
    .sort(([first], [second]) => (first < second ? -1 : 1))
    .map(([purl, { folder, name, version }]) => ({
      name,
      version,
      purl,
      dependsOn: importsOf(purl),
      ...(name === XGRAMMAR ? xgrammarLicence(root) : packageLicence(folder)),
    }));
  return { packages, imports: importsOf() };
}
