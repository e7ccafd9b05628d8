import { families } from "../../generated/launcher/dispatch.ts";
import { workspaceHost } from "../../workspace/host.ts";

/** Builds missing or stale engines once, ahead of the tests that run side by side. */
export default async function buildEngines() {
  const host = workspaceHost(process.cwd());
  for (const family of families) await host.engine(family);
}
