import { MANIFEST } from "../../workspace/overlay.ts";
import type { Output } from "../emit/index.ts";
import { type Manifest, recordedManifest, strayFiles } from "../owned.ts";
import { digest, kindOf, readSource } from "../tree.ts";

const REGENERATE = "Run `coli-gen generate`.";

function changedInputs(recorded: Manifest, current: Manifest): string[] {
  const paths = new Set([...Object.keys(recorded.inputs), ...Object.keys(current.inputs)]);
  return [...paths]
    .filter((path) => recorded.inputs[path] !== current.inputs[path])
    .map((path) => {
      const change = !(path in current.inputs) ? "removed" : path in recorded.inputs ? "changed" : "added";
      return `${path}: ${change} without regenerating. ${REGENERATE}`;
    });
}

/** Where the generated files differ from what the sources give now. */
export function checkGenerated(root: string, expected: Output): string[] {
  const recorded = recordedManifest(root);
  const current = expected.get(MANIFEST);
  const problems = recorded && current ? changedInputs(recorded, JSON.parse(current)) : [];
  for (const [path, text] of expected) {
    if (kindOf(root, path) !== "file") {
      problems.push(`${path}: missing. ${REGENERATE}`);
      continue;
    }
    const actual = readSource(root, path);
    // The manifest comes last, and differs whenever anything else does.
    if (actual === text || (path === MANIFEST && recorded && problems.length > 0)) continue;
    const stale = recorded?.outputs[path] === digest(actual);
    problems.push(
      `${path}: ${stale ? "out of date." : "edited by hand; change its descriptor, block or template instead."} ${REGENERATE}`,
    );
  }
  const strays = strayFiles(root, expected);
  return [
    ...problems,
    ...strays.map((path) => `${path}: stray; no descriptor generates it. Run \`coli-gen generate\`, which deletes it.`),
  ];
}
