// `npm start`: from the descriptors to this machine's archive.
import { hostPlatform } from "../launcher/families.ts";
import { runSteps, shell } from "./shell.ts";

export function main(root: string): Promise<void> {
  const $ = shell(root);
  return runSteps(root, [
    ["generate", () => $`node bin/coli-gen.js generate`],
    ["build", () => $`node bin/coli.js build`],
    ["verify", () => $`node bin/coli.js verify`],
    ["pack", () => $`node bin/coli.js release --snapshot --target ${hostPlatform()}`],
  ]);
}
