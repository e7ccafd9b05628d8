// `npm run prepare`: the declarations of what the package exports, in types/, for editors in other projects.
import { execSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";

// A clone runs without them, as after `npm ci --omit=dev`. A package must have them.
if (existsSync("node_modules/typescript") || process.env.npm_command === "pack") {
  rmSync("types", { recursive: true, force: true });
  execSync("tsc --project tsconfig.types.json", { stdio: "inherit" });
  // Both kinds of project may import CommonJS declarations. Only coli ever runs the modules, and it bundles them.
  writeFileSync("types/package.json", '{ "type": "commonjs" }\n');
}
