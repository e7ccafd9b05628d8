import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build } from "esbuild";

const packageRoot = fileURLToPath(new URL("..", import.meta.url));

/**
 * Bundles the current source in memory and answers the entry's exports. The bundle is CommonJS so that a module behind
 * `await import()` loads its packages only when it is needed.
 * @param {string} entry path from the package's root
 */
export async function loadEntry(entry) {
  const filename = join(packageRoot, entry);
  const options = { bundle: true, write: false, platform: "node", format: "cjs", packages: "external" };
  const supported = { "dynamic-import": false };
  // An installed package has no tsconfig.json, and that of the project around it must not apply.
  const tsconfigRaw = { compilerOptions: { alwaysStrict: true } };
  const result = await build({ ...options, supported, tsconfigRaw, entryPoints: [filename] });
  const module = { exports: {} };
  compileFunction(result.outputFiles[0].text, ["module", "require"], { filename })(module, createRequire(filename));
  return module.exports;
}

/**
 * Calls the entry's `main(packageRoot)`.
 * @param {string} entry path from the package's root
 */
export async function runEntry(entry) {
  const { main } = await loadEntry(entry).catch((error) => {
    // esbuild has printed its errors, with file and line.
    if (error.errors) process.exit(1);
    throw error;
  });
  await main(packageRoot);
}
