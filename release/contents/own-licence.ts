// The terms of an archive's own code: the package's, and those of the project that adds families to it.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { kindOf, readSource } from "../../codegen/tree.ts";
import { readJsonObject } from "../../launcher/files.ts";
import { isProject, packageOf } from "../../workspace/overlay.ts";

interface Terms {
  /** An SPDX expression. */
  readonly licence: string;
  readonly licenceText: string;
}

const LICENCE_FILE = /^(licen[cs]e|copying)([-.].*)?$/i;
/** npm's two values that are no SPDX expression. */
const NOT_SPDX = /^(UNLICENSED$|SEE LICEN[CS]E IN )/i;

function projectTerms(root: string): Terms {
  const { license } = readJsonObject(join(root, "package.json"));
  const declared = typeof license === "string" && license !== "" && !NOT_SPDX.test(license) ? license : undefined;
  const files = readdirSync(root).filter((name) => LICENCE_FILE.test(name) && kindOf(root, name) === "file");
  const texts = files.sort().map((name) => readSource(root, name).trim());
  const without = declared
    ? `The project has no licence file. Its package.json declares: ${declared}`
    : "The project states no licence.";
  return { licence: declared ?? "LicenseRef-project", licenceText: texts.join("\n\n") || without };
}

export function ownLicence(root: string): Terms {
  const licence = String(readJsonObject(join(packageOf(root), "package.json")).license);
  const licenceText = readSource(packageOf(root), "LICENSE");
  if (!isProject(root)) return { licence, licenceText };
  const project = projectTerms(root);
  return {
    licence: project.licence === licence ? licence : `${licence} AND (${project.licence})`,
    licenceText: [
      "For the families, blocks and kernels of the project that built this archive:",
      project.licenceText,
      "-".repeat(80),
      "For coli, its runtime and its built-in families:",
      licenceText,
    ].join("\n\n"),
  };
}
