// Evaluates, builds and runs a descriptor that is not in families/ yet. All that it writes is under build/.

import { mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { lock } from "proper-lockfile";
import type { FamilyEntry } from "../../launcher/family-table.ts";
import { writeAtomically } from "../../launcher/files.ts";
import type { Host } from "../../launcher/host.ts";
import { buildEngines } from "../../workspace/build.ts";
import { buildFolder } from "../../workspace/engines.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { makeIgnoredFolder } from "../../workspace/ignored-folder.ts";
import { loadSource } from "../../workspace/load-source.ts";
import { packageOf } from "../../workspace/overlay.ts";
import { backendRows } from "../emit/backends.ts";
import type { Output } from "../emit/index.ts";
import { render } from "../generate.ts";
import type { evaluateFamily } from "../language/family.ts";

/** As native/CMakeLists.txt has them. */
const ENGINE = { id: "trial", binary: "trial_engine" };
const MEND = "The checkpoint's names or sizes may be beyond what a descriptor can say.";

export interface Trial {
  readonly entry: FamilyEntry;
  readonly output: Output;
}

export async function evaluateTrial(root: string, id: string, descriptor: string): Promise<Trial> {
  const language = JSON.stringify(resolve(packageOf(root), "codegen/language/family.ts"));
  const bundle = await loadSource<{ default: unknown; evaluateFamily: typeof evaluateFamily }>(
    root,
    `${descriptor}\nexport { evaluateFamily } from ${language};`,
    MEND,
  );
  const family = bundle.evaluateFamily(bundle.default, `families/${id}.ts`, () => "");
  const output = render(root, [family]);
  const planner = output.get(`generated/launcher/planner/${id}.ts`) as string;
  const { describe } = await loadSource<Pick<FamilyEntry, "describe">>(root, planner, MEND);
  const backends = backendRows(family);
  return { entry: { ...family, unverified: undefined, towers: undefined, backends, describe }, output };
}

export function makeScratchFolder(root: string): string {
  makeIgnoredFolder(join(root, "build"));
  return mkdtempSync(join(root, "build", "infer-"));
}

/** A host that knows only this family. Its engine lies in `scratch`, until the next one is built there. */
export async function buildTrial(root: string, { entry, output }: Trial, scratch: string): Promise<Host> {
  const sources = join(buildFolder(root, {}), ENGINE.id);
  makeIgnoredFolder(sources);
  const retries = { retries: 6000, factor: 1, minTimeout: 200 };
  const unlock = await lock(sources, { stale: 20_000, retries, onCompromised: () => {} });
  try {
    for (const name of ["model.h", "model.c", "forward.c"])
      writeAtomically(join(sources, name), output.get(`generated/native/${entry.id}/${name}`) as string);
    const [engine] = await buildEngines(root, [ENGINE], {}, undefined, scratch);
    return { ...workspaceHost(root), families: async () => [entry], engine: async () => engine as string };
  } finally {
    await unlock();
  }
}
