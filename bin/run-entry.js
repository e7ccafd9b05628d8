import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build } from "esbuild";

const packageRoot = fileURLToPath(new URL("..", import.meta.url));

/**
 * Bundles the current source in memory and calls the entry's `main(packageRoot)`. The bundle is CommonJS so that a
 * module behind `await import()` loads its packages only when it is needed.
 * @param {string} entry path from the package's root
 */
export async function runEntry(entry) {
  const filename = join(packageRoot, entry);
  const options = { bundle: true, write: false, platform: "node", format: "cjs", packages: "external" };
  const supported = { "dynamic-import": false };
  // An installed package has no tsconfig.json, and that of the project around it must not apply.
  const tsconfigRaw = { compilerOptions: { alwaysStrict: true } };
  // esbuild has printed the error with its file and line.
  const result = await build({ ...options, supported, tsconfigRaw, entryPoints: [filename] }).catch(() =>
    process.exit(1),
  );
  const module = { exports: {} };
  compileFunction(result.outputFiles[0].text, ["module", "require"], { filename })(module, createRequire(filename));
  await module.exports.main(packageRoot);
}
