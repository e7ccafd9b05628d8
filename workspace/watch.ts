// `coli build --watch`: after each change, regenerates, then rebuilds and verifies the families that it touched.
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { generate } from "../codegen/generate.ts";
import { loadFamilies } from "../codegen/load.ts";
import type { Family } from "../codegen/model.ts";
import { filesUnder } from "../codegen/tree.ts";
import { launcherProgram } from "../launcher/cli.ts";
import { messageOf, Refusal } from "../launcher/errors.ts";
import { selectFamilies } from "../launcher/families.ts";
import { log } from "../launcher/output.ts";
import { buildEngines } from "./build.ts";
import { type Flavour, sourceStamp } from "./engines.ts";
import { workspaceHost } from "./host.ts";
import { BLOCKS, homeOf, isBuiltIn, layersWith } from "./overlay.ts";

const WATCHED = ["families", BLOCKS, "native", "templates"];
/** Polling a few hundred files is cheap, and unlike events it survives editors that save by renaming. */
const POLL_MS = 150;

function signature(root: string, paths: readonly string[]): string {
  const marks = paths.map((path) => {
    const stats = statSync(join(root, path), { throwIfNoEntry: false });
    return `${path} ${stats?.mtimeMs} ${stats?.size}`;
  });
  return marks.join("\n");
}

function treeSignature(root: string): string {
  return signature(
    root,
    WATCHED.flatMap((folder) => filesUnder(root, folder)),
  );
}

/** Changes whenever the family's verdict could. */
function familySignature(root: string, family: Family): string {
  const home = homeOf(root, family.id);
  return (
    sourceStamp(root, family) + signature(home, [family.file, ...filesUnder(home, `families/oracle/${family.id}`)])
  );
}

class Watcher {
  /** By family, as of its last build. */
  private built: Map<string, string> | undefined;

  constructor(
    private readonly root: string,
    private readonly ids: readonly string[] | undefined,
    private readonly flavour: Flavour,
  ) {}

  /** Answers what it did. */
  async round(): Promise<string> {
    const { root, ids, flavour, built } = this;
    const families = await loadFamilies(root);
    const chosen = selectFamilies(families, ids).filter(({ id }) => ids || !isBuiltIn(root, id));
    generate(root, families);
    const now = new Map(chosen.map((family) => [family.id, familySignature(root, family)]));
    const touched = chosen.filter(({ id }) => built?.get(id) !== now.get(id));
    await buildEngines(root, touched, flavour);
    this.built = now;
    if (touched.length === 0) return "No family changed";
    // Nothing has been edited yet, so only the families that were asked for by name are of interest.
    if (!built && !ids) return "Built every family";
    const selection = touched.flatMap(({ id }) => ["--family", id]);
    await launcherProgram(workspaceHost(root, () => flavour)).parseAsync(["verify", ...selection], { from: "user" });
    return `Verified ${touched.map(({ id }) => id).join(", ")}`;
  }
}

/** Runs until the process is ended. A mistake is reported, and the next change tries again. */
export async function watch(root: string, ids: readonly string[] | undefined, flavour: Flavour): Promise<never> {
  // A descriptor with a mistake may be what is about to be edited, but a wrong name would never come right.
  const unknown = ids?.find((id) => layersWith(root, `families/${id}.ts`).length === 0);
  if (unknown !== undefined)
    throw new Refusal(`There is no family "${unknown}". \`coli-gen family list\` shows those there are.`);
  const watcher = new Watcher(root, ids, flavour);
  for (let seen: string | undefined; ; await sleep(POLL_MS)) {
    const now = treeSignature(root);
    if (now === seen) continue;
    seen = now;
    const started = performance.now();
    const outcome = await watcher.round().catch((error) => {
      log(`coli: ${messageOf(error)}`);
      return "Failed";
    });
    log(`${outcome} in ${((performance.now() - started) / 1000).toFixed(1)} s. Watching for changes; Ctrl-C stops.`);
  }
}
