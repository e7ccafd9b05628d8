import { withCluster } from "../../launcher/cluster/launch.ts";
import { asLoaded } from "../../launcher/drafts.ts";
import { type EngineClient, remarkOnDirect, startEngine } from "../../launcher/engine/client.ts";
import type { Host } from "../../launcher/host.ts";
import { absolutePath } from "../../launcher/hub/environment.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { log } from "../../launcher/output.ts";
import type { Settings } from "../../launcher/settings.ts";
import { withTuning } from "../../launcher/streaming/tune-profile.ts";
import type { Service } from "../service.ts";
import { Keeper } from "./keeper.ts";
import { Scheduler } from "./scheduler.ts";
import { Sessions } from "./sessions.ts";
import { Snapshots } from "./snapshots.ts";

/** Tunes, plans and loads the model, and restores the sessions that its last server saved. */
export async function openService(host: Host, opened: Checkpoint, given: Settings): Promise<Service> {
  const settings = withTuning(opened, { ...(await withCluster(host, opened, given)), serves: true }, true);
  const checkpoint = asLoaded(opened, settings);
  const plan = planModel(checkpoint, settings, true);
  const { kvSave = true, kvDir } = settings;
  if (kvDir && !kvSave) log("--kv-save (KVSAVE) is off, so --kv-dir changes nothing.");
  const snapshots = new Snapshots(checkpoint.inventory.states, settings.exact, plan.snapshot_bytes);
  const sessions = new Sessions(plan.slots, snapshots);
  const keeper = kvSave ? new Keeper(absolutePath(kvDir ?? checkpoint.folder), sessions.all, snapshots) : undefined;
  const start = async (): Promise<EngineClient> => {
    const engine = await startEngine(host, checkpoint, plan, settings);
    await keeper?.load(engine);
    return engine;
  };
  const service = new Scheduler(checkpoint, plan, settings, { sessions, snapshots, keeper, start }, await start());
  const unsubscribe = service.onTurn(({ stats }) => {
    unsubscribe();
    remarkOnDirect(checkpoint, plan, settings, stats);
  });
  return service;
}
