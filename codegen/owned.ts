// Which files are the generator's. All of generated/ is; the workflows share their folder with hand-written ones.
import { basename } from "node:path";
import { z } from "zod";
import { Refusal } from "../launcher/errors.ts";
import { banner, type Output } from "./emit/index.ts";
import { WORKFLOWS } from "./emit/workflows.ts";
import { filesUnder, kindOf, readSource } from "./tree.ts";

export const MANIFEST = "generated/manifest.json";

const digestsSchema = z.record(z.string(), z.string());
const manifestSchema = z.object({ inputs: digestsSchema, outputs: digestsSchema });

/** Digests by path. They let the drift check name the source that changed, and tell it from an edited output. */
export type Manifest = z.infer<typeof manifestSchema>;

export function recordedManifest(root: string): Manifest | undefined {
  try {
    return manifestSchema.parse(JSON.parse(readSource(root, MANIFEST)));
  } catch {
    return undefined; // the drift check reports it, as a missing or edited file
  }
}

/** The banner names the template, so a copy under another name is its author's. */
function hasOwnBanner(root: string, path: string): boolean {
  const line = `# ${banner(`templates/workflows/${basename(path)}.hbs`)}\n`;
  return kindOf(root, path) === "file" && readSource(root, path).startsWith(line);
}

/** The generator's files that it no longer emits. */
export function strayFiles(root: string, output: Output): string[] {
  const isStray = (path: string): boolean => !output.has(path);
  const workflows = filesUnder(root, WORKFLOWS).filter((path) => isStray(path) && hasOwnBanner(root, path));
  return [...filesUnder(root, "generated").filter(isStray), ...workflows];
}

export function requireNoneHandWritten(root: string, output: Output): void {
  for (const path of output.keys()) {
    if (!path.startsWith(WORKFLOWS) || !kindOf(root, path) || hasOwnBanner(root, path)) continue;
    if (kindOf(root, path) === "file" && recordedManifest(root)?.outputs[path]) continue;
    throw new Refusal(
      `${path}: written by hand, but a generated workflow has this name. Rename it, then run \`coli-gen generate\`.`,
    );
  }
}
