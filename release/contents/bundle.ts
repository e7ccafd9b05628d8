// The launcher as one file, the same for every target.

import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { build } from "../../workspace/bundler.ts";
import { bundleDashboard } from "../../workspace/dashboard.ts";
import { familyTableSource } from "../../workspace/family-table.ts";
import { TSCONFIG } from "../../workspace/load-source.ts";
import { packageOf } from "../../workspace/overlay.ts";
import { type BundledPackages, bundledPackages } from "./packages.ts";

export const NODE_FLOOR = 20;
export const BUNDLE_PATH = "lib/coli.cjs";

export interface Bundle extends BundledPackages {
  readonly code: string;
}

/** Gives the entry point the whole workspace's table in place of the package's. */
function familyTable(root: string): Plugin {
  return {
    name: "family-table",
    setup(builder) {
      const namespace = "family-table";
      builder.onResolve({ filter: /^\.\.\/generated\/launcher\/dispatch\.ts$/ }, () => ({ path: "all", namespace }));
      builder.onLoad({ filter: /^all$/, namespace }, () => ({
        contents: familyTableSource(root, "released"),
        resolveDir: root,
      }));
    },
  };
}

/** XGrammar runs in a worker thread, which is handed its text. */
export const grammarLibrary: Plugin = {
  name: "grammar-library",
  setup(builder) {
    builder.onLoad({ filter: /[\\/]gateway[\\/]grammar[\\/]library\.ts$/ }, () => ({
      contents: 'export { default } from "@mlc-ai/web-xgrammar";',
    }));
    builder.onLoad({ filter: /[\\/]web-xgrammar[\\/]lib[\\/]index\.js$/ }, ({ path }) => ({
      contents: readFileSync(path),
      loader: "text",
    }));
  },
};

/** So do the decoders of media. Each file that their list reads becomes a module of its bytes. */
export const mediaLibraries: Plugin = {
  name: "media-libraries",
  setup(builder) {
    builder.onLoad({ filter: /[\\/]media[\\/]decode[\\/]libraries\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replaceAll(
        /readFileSync\(require\.resolve(\(".+?"\))\)/g,
        "require$1.default",
      ),
      loader: "ts",
    }));
    // esbuild's binary loader exports the bytes in one of two ways, depending on the package's type.
    builder.onLoad({ filter: /[\\/](@jsquash|@audio)[\\/].+\.(js|wasm)$/ }, ({ path }) => ({
      contents: `export default Buffer.from("${readFileSync(path, "base64")}", "base64");`,
    }));
  },
};

export async function bundleLauncher(workspace: string): Promise<Bundle> {
  const root = realpathSync(workspace);
  const base = packageOf(root);
  const dashboard = await bundleDashboard(base);
  const { metafile, outputFiles } = await build({
    absWorkingDir: base,
    plugins: [familyTable(root), grammarLibrary, mediaLibraries],
    tsconfigRaw: TSCONFIG,
    define: { BUNDLED_DASHBOARD: JSON.stringify(dashboard.files) },
    entryPoints: ["release/archive-main.ts"],
    bundle: true,
    write: false,
    metafile: true,
    // Without these two, the code would name the path of each module.
    minify: true,
    legalComments: "inline",
    platform: "node",
    target: `node${NODE_FLOOR}`,
    logLevel: "silent",
  });
  Object.assign(metafile.inputs, dashboard.metafile.inputs);
  return {
    code: outputFiles.map(({ text }) => text).join(""),
    ...bundledPackages(base, metafile, join(root, "generated")),
  };
}
