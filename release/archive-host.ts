import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { canStart } from "../launcher/engine/process.ts";
import { Refusal } from "../launcher/errors.ts";
import { executableName, hostPlatform, requireShipped } from "../launcher/families.ts";
import { type FamilyEntry, PLATFORMS } from "../launcher/family-table.ts";
import { readJsonObject } from "../launcher/files.ts";
import type { DashboardFiles, Host } from "../launcher/host.ts";

/** contents/bundle.ts defines it. */
declare const BUNDLED_DASHBOARD: DashboardFiles;

const identitySchema = z.object({ version: z.string(), target: z.enum(PLATFORMS) });

/** The launcher's host in an unpacked archive. One bundle serves every target; the manifest says which this is. */
export function archiveHost(root: string, families: readonly FamilyEntry[]): Host {
  const manifest = join(root, "manifest.json");
  const identity = identitySchema.safeParse(readJsonObject(manifest)).data;
  if (!identity) throw new Refusal(`${manifest} has no version or target. Unpack the archive again.`);
  const { version, target } = identity;
  const pathOf = ({ binary }: FamilyEntry): string => join(root, "libexec", executableName(binary, target));
  const isShipped = ({ platforms }: FamilyEntry): boolean => platforms.includes(target);
  return {
    version,
    target: () => target,
    oraclesOf: () => join(root, "share", "oracle"),
    families: async () => families,
    isShipped,
    dashboard: async () => BUNDLED_DASHBOARD,
    readyEngine: (family) => (isShipped(family) && existsSync(pathOf(family)) ? pathOf(family) : undefined),
    async mpiEngine() {
      throw new Refusal(
        "This archive's engines are built without MPI, which --ranks needs. Install Open MPI (on Debian: openmpi-bin and libopenmpi-dev), and in a clone of coli run `npm ci` and `npx coli build --mpi`.",
      );
    },
    async engine(family) {
      requireShipped(family, target);
      if (!existsSync(pathOf(family))) throw new Refusal(`${pathOf(family)} is missing. Unpack the archive again.`);
      if (canStart(target)) return pathOf(family);
      throw new Refusal(
        `This archive is for ${target}, but this machine is ${hostPlatform()}. Download that one, or name an emulator in COLI_RUNNER.`,
      );
    },
  };
}
