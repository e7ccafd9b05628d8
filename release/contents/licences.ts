// The terms of other people's code in an archive.
import { join } from "node:path";
import { filesUnder, readSource } from "../../codegen/tree.ts";
import { Refusal } from "../../launcher/errors.ts";
import { readJsonObject } from "../../launcher/files.ts";

/** Code that an archive holds and we didn't write. */
export interface Component {
  readonly name: string;
  readonly version: string;
  readonly purl: string;
  /** An SPDX expression. */
  readonly licence: string;
  readonly notice: string;
  /** Purls. */
  readonly dependsOn: readonly string[];
}

const LICENCE_FILE = /(^|\/)(licen[cs]es?|notice|copying|copyright)([-.][^/]*)?(?<!\.[cm]?[jt]s|\.map|\.json)$/i;

export const MIT_TERMS = `Permission is hereby granted, free of charge, to any person obtaining a copy
of this software and associated documentation files (the "Software"), to deal
in the Software without restriction, including without limitation the rights
to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is
furnished to do so, subject to the following conditions:

The above copyright notice and this permission notice shall be included in all
copies or substantial portions of the Software.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR
IMPLIED, INCLUDING BUT NOT LIMITED TO THE WARRANTIES OF MERCHANTABILITY,
FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO EVENT SHALL THE
AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER
LIABILITY, WHETHER IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM,
OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE USE OR OTHER DEALINGS IN THE
SOFTWARE.`;

/** Every licence file of a package, at any depth, since those of the code that it vendors lie beside that code. */
export function packageLicence(folder: string): Pick<Component, "licence" | "notice"> {
  const file = join(folder, "package.json");
  const { license: licence } = readJsonObject(file);
  if (typeof licence !== "string" || licence === "UNLICENSED")
    throw new Refusal(`${file} grants no licence, so the package can't go into an archive. Use another package.`);
  const paths = filesUnder(folder, ".")
    .map((path) => path.slice("./".length))
    .filter((path) => LICENCE_FILE.test(path));
  const own = paths.filter((path) => !path.includes("/")).map((path) => readSource(folder, path).trim());
  const vendored = paths
    .filter((path) => path.includes("/"))
    .map((path) => `For code that the package carries, from its ${path}:\n\n${readSource(folder, path).trim()}`);
  if (own.length > 0) return { licence, notice: [...own, ...vendored].join("\n\n") };
  if (licence !== "MIT")
    throw new Refusal(`${folder} has no file with the text of its licence, ${licence}. Use a version that has one.`);
  const declared = "The package has no licence file. Its package.json declares the MIT licence, whose terms are:";
  return { licence, notice: [declared, MIT_TERMS, ...vendored].join("\n\n") };
}

function section(title: string, components: readonly Component[]): string[] {
  if (components.length === 0) return [];
  const notices = components.map(
    ({ name, version, licence, notice }) => `${"-".repeat(80)}\n${name} ${version} (${licence})\n\n${notice}`,
  );
  return [`${"=".repeat(80)}\n${title}`, ...notices];
}

export function thirdPartyLicences(packages: readonly Component[], runtimes: readonly Component[]): string {
  const sections = [
    ...section("Bundled into lib/coli.cjs", packages),
    ...section("Linked into the engines in libexec/, as far as they use it", runtimes),
  ];
  return `${sections.join("\n\n")}\n`;
}
