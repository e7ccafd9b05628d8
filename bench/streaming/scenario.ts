import { openModel } from "../../launcher/commands/open-model.ts";
import { Refusal } from "../../launcher/errors.ts";
import { discardingAfter } from "../../launcher/files.ts";
import { ensureGguf } from "../gguf/random-model.ts";
import { describeCut, ensureCheckpoint, geometryFile, layersOnDisk } from "../models.ts";
import type { Outcome } from "../results.ts";
import type { StreamScenario } from "../scenarios.ts";
import type { Setup } from "../setup.ts";
import { WORKLOAD } from "../workload.ts";
import { quarterBudget } from "./cold-run.ts";
import { measureDiskBound } from "./disk-bound.ts";
import { measureMmap } from "./mmap.ts";

export async function measureStreaming(setup: Setup, scenario: StreamScenario): Promise<Outcome & { cut?: string }> {
  const { host, launcher } = setup.local;
  const config = geometryFile(setup.packageRoot, scenario.model.geometry);
  const layers = await layersOnDisk(setup, config);
  const { folder, geometry, isNew } = ensureCheckpoint(setup, config, layers);

  const measure = async (): Promise<Outcome> => {
    const checkpoint = await openModel(host, folder, "all");
    if (checkpoint.inventory.expertLayers.length === 0)
      throw new Refusal(`The first ${layers} layers of ${config} have no experts. Raise --layers, or free some disk.`);
    const engine = await host.engine(checkpoint.family);
    const ram = quarterBudget(checkpoint, WORKLOAD.promptTokens);
    const model = { launcher, checkpoint, ram, threads: setup.threads };
    if (scenario.measure === "disk") return measureDiskBound(model, engine, setup.rounds);
    return measureMmap(setup, model, ensureGguf(setup.scratch, geometry), ram * 1e9);
  };
  const cut = describeCut(config, layers);
  // A model that was cut to fill the disk isn't left there.
  const fillsDisk = isNew && cut && layers !== setup.layers;
  return { ...(await (fillsDisk ? discardingAfter(folder, measure) : measure())), cut };
}
