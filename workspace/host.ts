import { join } from "node:path";
import type { FamilyEntry } from "../launcher/family-table.ts";
import type { Host } from "../launcher/host.ts";
import { log } from "../launcher/output.ts";
import { version } from "../package.json";
import { enginePath, type Flavour, isCurrent } from "./engines.ts";
import { loadSource } from "./load-source.ts";

/** The launcher's host in a clone: the generated family table, and engines built when they are missing or stale. */
export function workspaceHost(root: string): Host {
  const flavour: Flavour = { sanitize: process.env.COLI_SANITIZE === "1" };
  const readyEngine = (family: FamilyEntry): string | undefined =>
    isCurrent(root, flavour, family) ? enginePath(root, flavour, family) : undefined;
  let table: Promise<{ families: readonly FamilyEntry[] }> | undefined;
  return {
    version,
    oracles: join(root, "families/oracle"),
    isShipped: () => true,
    readyEngine,
    async families() {
      table ??= loadSource(
        root,
        'export { families } from "./generated/launcher/dispatch.ts";',
        "Run `coli-gen generate`.",
      );
      return (await table).families;
    },
    async engine(family) {
      if (readyEngine(family)) return enginePath(root, flavour, family);
      log(`Building the ${family.id} engine…`);
      await (await import("./build.ts")).buildEngines(root, [family], flavour);
      return enginePath(root, flavour, family);
    },
  };
}
