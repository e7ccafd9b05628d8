import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { compileFunction } from "node:vm";
import type { BuildFailure, Plugin } from "esbuild";
import { kindOf } from "../codegen/tree.ts";
import { Refusal } from "../launcher/errors.ts";
import { dependencies } from "../package.json";
import { build } from "./bundler.ts";
import { BLOCKS, packageOf } from "./overlay.ts";

/** "coli" is the package's own source, and is bundled; "coli/blocks/NAME" may also be a block of the project. */
function ownSource(root: string, fromPackage: NodeJS.Require): Plugin {
  return {
    name: "own-source",
    setup(builder) {
      builder.onResolve({ filter: /^coli(\/|$)/ }, ({ path }) => {
        try {
          return { path: fromPackage.resolve(path) };
        } catch {
          const block = `${path.replace(/^coli\/blocks/, BLOCKS)}.ts`;
          if (kindOf(root, block) === "file") return { path: realpathSync(join(root, block)) };
          return { errors: [{ text: `there is no module "${path}"` }] };
        }
      });
    },
  };
}

/** In place of whatever tsconfig.json lies above a source, so that it means the same in every project. */
export const TSCONFIG = { compilerOptions: { alwaysStrict: true } };

/** Evaluates TypeScript that imports from the workspace, as it is on disk now. `mend` follows each compile error. */
export async function loadSource<Exports>(root: string, contents: string, mend: string): Promise<Exports> {
  const fromPackage = createRequire(join(packageOf(root), "package.json"));
  const fromProject = createRequire(join(root, "package.json"));
  // The language and a project's blocks must share one zod, whichever the project has installed for itself.
  const load = (name: string): unknown => (Object.hasOwn(dependencies, name) ? fromPackage : fromProject)(name);
  const result = await build({
    stdin: { contents, resolveDir: root, loader: "ts" },
    absWorkingDir: root,
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    packages: "external",
    logLevel: "silent",
    tsconfigRaw: TSCONFIG,
    plugins: [ownSource(root, fromPackage)],
  }).catch(({ errors }: BuildFailure) => {
    const place = (file = "<stdin>", line = 0): string => (file === "<stdin>" ? "" : `${file}:${line}: `);
    throw new Refusal(
      errors.map(({ location, text }) => `${place(location?.file, location?.line)}${text}. ${mend}`).join("\n"),
    );
  });
  const module = { exports: {} };
  compileFunction(result.outputFiles[0]?.text ?? "", ["module", "require"])(module, load);
  return module.exports as Exports;
}
