import { createRequire } from "node:module";
import { join } from "node:path";
import { compileFunction } from "node:vm";
import { type BuildFailure, build, type Plugin } from "esbuild";
import { Refusal } from "../launcher/errors.ts";

/** "coli" is this package's own source, and is bundled; other packages are loaded from node_modules. */
function ownSource(require: NodeJS.Require): Plugin {
  return {
    name: "own-source",
    setup(builder) {
      builder.onResolve({ filter: /^coli(\/|$)/ }, ({ path }) => {
        try {
          return { path: require.resolve(path) };
        } catch {
          return { errors: [{ text: `there is no module "${path}"` }] };
        }
      });
    },
  };
}

/** Evaluates TypeScript that imports from the workspace, as it is on disk now. `mend` follows each compile error. */
export async function loadSource<Exports>(root: string, contents: string, mend: string): Promise<Exports> {
  const filename = join(root, "package.json");
  const require = createRequire(filename);
  const result = await build({
    stdin: { contents, resolveDir: root, loader: "ts" },
    absWorkingDir: root,
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    packages: "external",
    logLevel: "silent",
    plugins: [ownSource(require)],
  }).catch(({ errors }: BuildFailure) => {
    const place = (file = "<stdin>", line = 0): string => (file === "<stdin>" ? "" : `${file}:${line}: `);
    throw new Refusal(
      errors.map(({ location, text }) => `${place(location?.file, location?.line)}${text}. ${mend}`).join("\n"),
    );
  });
  const module = { exports: {} };
  compileFunction(result.outputFiles[0]?.text ?? "", ["module", "require"])(module, require);
  return module.exports as Exports;
}
