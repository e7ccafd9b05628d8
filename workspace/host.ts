import { join } from "node:path";
import { Refusal } from "../launcher/errors.ts";
import { hostPlatform, requireShipped } from "../launcher/families.ts";
import type { FamilyEntry } from "../launcher/family-table.ts";
import type { Host } from "../launcher/host.ts";
import { log } from "../launcher/output.ts";
import { version } from "../package.json";
import { enginePath, type Flavour, isCurrent, mpiOf, SANITIZERS } from "./engines.ts";
import { loadFamilyTable } from "./family-table.ts";
import { homeOf, packageOf } from "./overlay.ts";
import { targetNamed } from "./targets.ts";

/** Which build of the engines commands and tests use. */
export function chosenFlavour(): Flavour {
  const { COLI_SANITIZE, COLI_TARGET } = process.env;
  const sanitize = COLI_SANITIZE === "1" ? "address" : SANITIZERS.find((name) => name === COLI_SANITIZE);
  if (COLI_SANITIZE && COLI_SANITIZE !== "0" && !sanitize)
    throw new Refusal(
      `COLI_SANITIZE is ${JSON.stringify(COLI_SANITIZE)}, but must be 0, 1, ${SANITIZERS.join(" or ")}.`,
    );
  return { sanitize, target: COLI_TARGET ? targetNamed(COLI_TARGET, "COLI_TARGET") : undefined };
}

/** The launcher's host in a clone or a project, which builds engines when they are missing or stale. */
export function workspaceHost(root: string, flavourOf = chosenFlavour): Host & { readonly oracles: string } {
  const readyEngine = (family: FamilyEntry): string | undefined =>
    isCurrent(root, flavourOf(), family) ? enginePath(root, flavourOf(), family) : undefined;
  let table: Promise<readonly FamilyEntry[]> | undefined;
  return {
    version,
    target: () => flavourOf().target ?? hostPlatform(),
    oracles: join(packageOf(root), "families/oracle"),
    oraclesOf: (id) => join(homeOf(root, id), "families/oracle"),
    isShipped({ platforms }) {
      const { target } = flavourOf();
      return !target || platforms.includes(target);
    },
    readyEngine,
    dashboard: async () => (await (await import("./dashboard.ts")).bundleDashboard(packageOf(root))).files,
    families() {
      table ??= loadFamilyTable(root);
      return table;
    },
    async mpiEngine(family) {
      const [flavour, engine] = [flavourOf(), mpiOf(family)];
      if (!isCurrent(root, flavour, engine)) {
        log(`Building the ${family.id} engine with MPI…`);
        await (await import("./build.ts")).buildEngines(root, [engine], flavour);
      }
      return enginePath(root, flavour, engine);
    },
    async engine(family) {
      const flavour = flavourOf();
      if (readyEngine(family)) return enginePath(root, flavour, family);
      if (flavour.target) requireShipped(family, flavour.target);
      log(`Building the ${family.id} engine…`);
      await (await import("./build.ts")).buildEngines(root, [family], flavour);
      return enginePath(root, flavour, family);
    },
  };
}
