// The entry point of the launcher that is bundled into an archive, as lib/coli.cjs.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { families } from "../generated/launcher/dispatch.ts";
import { launcherProgram } from "../launcher/cli.ts";
import { Refusal } from "../launcher/errors.ts";
import type { FamilyEntry, Platform } from "../launcher/family-table.ts";
import { runProgram } from "../launcher/program.ts";

/** Set when bundling. */
declare const ARCHIVE: { readonly version: string; readonly target: Platform };

const root = join(__dirname, "..");
const pathOf = ({ binary }: FamilyEntry): string => join(root, "libexec", binary);

void runProgram(
  launcherProgram({
    version: ARCHIVE.version,
    oracles: join(root, "share", "oracle"),
    families: async () => families,
    isShipped: ({ platforms }) => platforms.includes(ARCHIVE.target),
    readyEngine: (family) => (existsSync(pathOf(family)) ? pathOf(family) : undefined),
    async engine(family) {
      if (!family.platforms.includes(ARCHIVE.target)) {
        throw new Refusal(
          `The family ${family.id} is not shipped for ${ARCHIVE.target}. Build it from the source instead.`,
        );
      }
      if (!existsSync(pathOf(family))) throw new Refusal(`${pathOf(family)} is missing. Unpack the archive again.`);
      return pathOf(family);
    },
  }),
);
