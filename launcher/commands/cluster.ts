import type { Command } from "commander";
import { rankCount } from "../cluster/hosts.ts";
import { type Cluster, checkedRanks, findCluster, withRanks } from "../cluster/launch.ts";
import { CLUSTER_SETTINGS } from "../cluster/settings.ts";
import { hostsTable, placementTable, surveyPlacement } from "../cluster/survey.ts";
import { Refusal, UsageError } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import { planModel } from "../model/plan.ts";
import { print, printJson } from "../output.ts";
import { withSwitches } from "../settings/others.ts";
import { LOAD_SETTINGS, type Settings, withSettings } from "../settings.ts";
import { withTuning } from "../streaming/tune-profile.ts";
import { openModel } from "./open-model.ts";

type ClusterOptions = Settings & { readonly serve?: boolean; readonly json?: boolean };

const COLIBRI_ROLES = {
  coordinator: "There is no coordinator to start: mpirun finds the machines in a hostfile.",
  worker: "There is no worker to start: mpirun starts one on each machine of a hostfile.",
};

function showHosts({ mpi, ranks }: Cluster): void {
  print(`${ranks.length} ranks answer, through ${mpi}.\n${hostsTable(ranks)}`);
}

/** Any family's engine can say what a machine has. */
async function checkHosts(host: Host, ranks: number, options: ClusterOptions): Promise<void> {
  const loading = Object.entries(options.given ?? {}).find(
    ([name, source]) => source?.startsWith("--") && ![...CLUSTER_SETTINGS, "ram", "threads"].includes(name),
  );
  const idle = loading?.[1] ?? (options.serve ? "--serve" : options.exact && "--exact");
  if (idle) throw new UsageError(`${idle} is about a model. Pass --model, or leave it out.`);
  const families = (await host.families()).filter(({ capabilities }) => capabilities.includes("stream-experts"));
  const family = families.find((family) => host.readyEngine(family)) ?? (families[0] as FamilyEntry);
  const cluster = await findCluster(await host.mpiEngine(family), ranks, options);
  if (options.json) return printJson({ mpi: cluster.mpi, ranks: cluster.ranks });
  showHosts(cluster);
  print("--model also checks each rank's copy of a model, and shows its experts.");
}

async function checkCluster(host: Host, options: ClusterOptions): Promise<void> {
  const ranks = rankCount(options.ranks, options.hostfile);
  if (ranks === 1)
    throw new UsageError("A cluster has 2 ranks or more. Pass --ranks, or a --hostfile with several hosts.");
  if (!options.model) return checkHosts(host, ranks, options);
  const checkpoint = await openModel(host, options.model, "all", options);
  checkedRanks(checkpoint, options);
  const cluster = await findCluster(await host.mpiEngine(checkpoint.family), ranks, options);
  if (!options.json) showHosts(cluster);
  const settings = withTuning(
    checkpoint,
    { ...withRanks(options, cluster), serves: options.serve, learns: true },
    true,
  );
  const placement = await surveyPlacement(checkpoint, planModel(checkpoint, settings, true), settings, cluster);
  if (options.json) return printJson({ mpi: cluster.mpi, family: checkpoint.family.id, ...placement });
  print(`\nAll have the same engine and model (${placement.fingerprint}).\n${placementTable(placement)}`);
}

export function addCluster(program: Command, host: Host): void {
  const command = program
    .command("cluster")
    .description("check the machines of a cluster, and show where a model's experts would go")
    .usage("[options]");
  withSettings(command, ["model", ...CLUSTER_SETTINGS, ...LOAD_SETTINGS]);
  withSwitches(command, ["exact"])
    .option("--serve", "place them as `coli serve` and `coli chat` would, rather than `coli run`")
    .option("--json", "print one JSON value")
    .action((options: ClusterOptions) => checkCluster(host, options));
  // Colibrì's, with flags of their own.
  for (const [role, instead] of Object.entries(COLIBRI_ROLES))
    command
      .command(role, { hidden: true })
      .allowUnknownOption()
      .allowExcessArguments()
      .action(() => {
        throw new Refusal(
          `${instead} Run \`coli serve --model M --hostfile FILE\` on the first; docs/cluster.md has the rest.`,
        );
      });
}
