import { generate } from "../codegen/generate.ts";
import { loadFamilies } from "../codegen/load.ts";
import { hostPlatform, requireShipped, selectFamilies } from "../launcher/families.ts";
import { print, printJson } from "../launcher/output.ts";
import { buildEngines, TARGETS_AT_ONCE } from "./build.ts";
import { mapConcurrently } from "./concurrency.ts";
import { type Flavour, mpiOf, type Sanitizer } from "./engines.ts";
import { selectTargets } from "./targets.ts";
import { flavoursFor } from "./zig.ts";

export interface BuildOptions {
  readonly family?: string[];
  readonly target?: string[];
  readonly sanitize?: Sanitizer;
  readonly mpi?: boolean;
  readonly watch?: boolean;
  readonly json?: boolean;
}

export async function build(root: string, options: BuildOptions): Promise<void> {
  if (options.watch) return (await import("./watch.ts")).watch(root, options.family, { sanitize: options.sanitize });
  const targets = options.target ? selectTargets(options.target) : [];
  const families = await loadFamilies(root);
  const chosen = selectFamilies(families, options.family);
  if (options.family) for (const target of targets) for (const family of chosen) requireShipped(family, target);
  const flavours: Flavour[] = options.target ? flavoursFor(targets) : [{}];
  generate(root, families);

  const built = await mapConcurrently(flavours, TARGETS_AT_ONCE, async (flavour, index) => {
    const target = targets[index];
    const plain = chosen.filter(({ platforms }) => !target || platforms.includes(target));
    const engines = options.mpi ? [...plain, ...plain.map(mpiOf)] : plain;
    const paths = await buildEngines(root, engines, { ...flavour, sanitize: options.sanitize });
    return engines.map(({ id, binary }, at) => ({ id, binary, target: target ?? hostPlatform(), path: paths[at] }));
  });
  if (options.json) printJson(built.flat());
  else for (const { path } of built.flat()) print(String(path));
}
