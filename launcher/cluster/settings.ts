// The settings that spread a model over several machines.
import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { real, type Setting, whole } from "../setting-types.ts";

export const CLUSTER_SETTING_ROWS = {
  ranks: {
    flag: "--ranks <N>",
    help: "spread the experts over N processes, through mpirun; by default 1, or one for each host of --hostfile",
    ...whole(1, LIMITS.ranks),
    needs: "stream-experts",
    neutral: 1,
  },
  hostfile: {
    flag: "--hostfile <FILE>",
    help: "mpirun's list of machines, with this one first; without it, the ranks share this machine",
    expects: "a file",
    schema: z.string().min(1),
    needs: "stream-experts",
  },
  rankRam: {
    flag: "--rank-ram <GB>",
    help: "memory for each rank but the first; by default --ram, or else its share of what its machine has available",
    ...real(1e-9, 1e6, "a number of GB above 0"),
    needs: "stream-experts",
  },
  rankTimeout: {
    flag: "--rank-timeout <SECONDS>",
    help: "give up on a rank that is silent for this long; by default 20",
    ...real(1, 1e6, "a number of seconds from 1"),
    needs: "stream-experts",
  },
} as const satisfies Record<string, Setting<unknown>>;

export const CLUSTER_SETTINGS = ["ranks", "hostfile", "rankRam", "rankTimeout"] as const;
