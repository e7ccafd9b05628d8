import { families } from "../../generated/launcher/dispatch.ts";
import { buildEngines } from "../../workspace/build.ts";
import { chosenFlavour, workspaceHost } from "../../workspace/host.ts";

/** Builds missing or stale engines once, ahead of the tests that run side by side. */
export default async function buildStaleEngines() {
  const host = workspaceHost(process.cwd());
  const stale = families.filter((family) => host.isShipped(family) && !host.readyEngine(family));
  await buildEngines(process.cwd(), stale, chosenFlavour());
}
