// The launcher as one file, the same for every target.
import { realpathSync } from "node:fs";
import { build } from "esbuild";
import { type BundledPackages, bundledPackages } from "./packages.ts";

export const NODE_FLOOR = 20;
export const BUNDLE_PATH = "lib/coli.cjs";

export interface Bundle extends BundledPackages {
  readonly code: string;
}

export async function bundleLauncher(workspace: string): Promise<Bundle> {
  const root = realpathSync(workspace);
  const { metafile, outputFiles } = await build({
    absWorkingDir: root,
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
  return { code: outputFiles.map(({ text }) => text).join(""), ...bundledPackages(root, metafile) };
}
