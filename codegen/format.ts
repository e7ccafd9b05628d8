import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import biomeConfig from "../biome.json";
import type { Output } from "./emit/index.ts";

/** Formats the TypeScript and sorts its imports, in place, in one run of this package's Biome. */
export function formatScripts(output: Output): void {
  const paths = [...output.keys()].filter((path) => path.endsWith(".ts"));
  const folder = mkdtempSync(join(tmpdir(), "coli-format-"));
  try {
    writeFileSync(join(folder, "biome.json"), JSON.stringify({ formatter: biomeConfig.formatter }));
    for (const [index, path] of paths.entries()) writeFileSync(join(folder, `${index}.ts`), output.get(path) as string);
    const biome = require.resolve("@biomejs/biome/bin/biome");
    execFileSync(process.execPath, [biome, "check", "--write", "--linter-enabled=false"], {
      cwd: folder,
      stdio: "pipe",
    });
    for (const [index, path] of paths.entries()) output.set(path, readFileSync(join(folder, `${index}.ts`), "utf8"));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
