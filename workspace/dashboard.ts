// Bundles web/ for a browser.
import type { Metafile } from "esbuild";
import type { DashboardFiles } from "../launcher/host.ts";
import { build } from "./bundler.ts";

/** `base` is our package's folder. */
export async function bundleDashboard(base: string): Promise<{ files: DashboardFiles; metafile: Metafile }> {
  const { outputFiles, metafile } = await build({
    absWorkingDir: base,
    entryPoints: ["web/main.tsx", "web/style.css"],
    outdir: "dashboard",
    tsconfigRaw: { compilerOptions: { alwaysStrict: true, jsx: "react-jsx", jsxImportSource: "preact" } },
    bundle: true,
    write: false,
    metafile: true,
    minify: true,
    legalComments: "inline",
    target: "es2022",
    logLevel: "silent",
  });
  const textOf = (ending: string): string => outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  return { files: { script: textOf(".js"), style: textOf(".css") }, metafile };
}
