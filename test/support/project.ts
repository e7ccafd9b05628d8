// Empty projects that have the package: installed by npm, as users get it, or just linked.

import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "vitest";
import { generate } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { execute, type Options, ROOT } from "./commands.ts";
import { copyWorkspace, put, replace, smallWorkspace } from "./workspace.ts";

/** Where npm finds its registry and its cache. */
const NPM_SETTINGS = /^(npm_config_(registry|cache|userconfig|cafile)|(https?|no)_proxy|NODE_EXTRA_CA_CERTS)$/i;

export async function mustRun(folder: string, command: string, ...args: string[]): Promise<string> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => NPM_SETTINGS.test(name)));
  const { status, stdout, stderr } = await execute(command, args, { root: folder, env: env as Options["env"] });
  expect(status, stdout + stderr).toBe(0);
  return stdout;
}

export async function commitAll(folder: string, message: string): Promise<void> {
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  await mustRun(folder, "git", "init", "--quiet", "--initial-branch=main");
  await mustRun(folder, "git", "add", "--all");
  await mustRun(folder, "git", ...author, "commit", "--quiet", "--message", message);
}

async function tarballOf(source: string): Promise<string> {
  await mustRun(source, "npm", "pack");
  return join(source, readdirSync(source).find((name) => name.endsWith(".tgz")) as string);
}

async function repositoryOf(source: string): Promise<string> {
  rmSync(join(source, "node_modules"));
  await commitAll(source, "feat: the working tree");
  return `git+${pathToFileURL(source).href}`;
}

export interface Install {
  readonly from?: "tarball" | "git";
  /** Only these built-in families, so that a release costs the same however many there are. */
  readonly families?: readonly string[];
  /** Ship those families for this platform alone. */
  readonly platform?: string;
}

/** `npm init -y`, then `npm install` of the working tree. It needs the npm registry. */
export async function installedProject(
  parent: string,
  { from = "tarball", families, platform }: Install = {},
): Promise<string> {
  const source = families ? await smallWorkspace(parent, families) : copyWorkspace(parent);
  if (families && platform) {
    for (const id of families)
      replace(source, `families/${id}.ts`, "  modelTypes:", `  platforms: ["${platform}"],\n$&`);
    generate(source, await loadFamilies(source));
  }
  const spec = from === "git" ? await repositoryOf(source) : await tarballOf(source);
  const root = join(mkdtempSync(join(parent, "my projects-")), "engines");
  mkdirSync(root);
  await mustRun(root, "npm", "init", "-y");
  await mustRun(root, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", spec);
  return root;
}

/** As after `npm install PATH_OF_A_CLONE`. */
export function linkedProject(parent: string, clone = ROOT): string {
  const root = mkdtempSync(join(parent, "my project-"));
  put(root, "package.json", JSON.stringify({ name: "engines", version: "2.3.4", dependencies: { coli: "*" } }));
  mkdirSync(join(root, "node_modules/.bin"), { recursive: true });
  symlinkSync(clone, join(root, "node_modules/coli"));
  for (const name of ["coli", "coli-gen"]) symlinkSync(`../coli/bin/${name}.js`, join(root, "node_modules/.bin", name));
  return root;
}

/** Runs what `npx NAME` would, in the project or in a folder of it. */
export function inProject(root: string, [name, ...args]: unknown[], { folder = ".", env = {} } = {}) {
  const script = join(root, "node_modules/.bin", String(name));
  return execute(process.execPath, [script, ...args], { root: join(root, folder), env });
}
