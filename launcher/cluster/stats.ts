// What the ranks did, from the keys of a DONE frame.

export interface RankStats {
  /** Of the engine alone. */
  readonly peak_rss_bytes: number;
  readonly expert_hits: number;
  readonly expert_misses: number;
  readonly bytes_read: number;
}

/** As `coli run --json` prints it. The counters run from the engine's start, and `phases` has the turn's. */
export interface ClusterStats {
  /** To and from rank 0. */
  readonly cluster_bytes: number;
  /** One for each layer of each pass in which another rank had work. */
  readonly cluster_round_trips: number;
  readonly ranks: readonly RankStats[];
}

/** Nothing for one machine. */
export function clusterStats(fields: Readonly<Record<string, string>>): Partial<ClusterStats> {
  if (!fields.cluster_ranks) return {};
  return {
    cluster_bytes: Number(fields.cluster_bytes),
    cluster_round_trips: Number(fields.cluster_round_trips),
    ranks: Array.from({ length: Number(fields.cluster_ranks) }, (_, rank) => ({
      peak_rss_bytes: Number(fields[`rank.${rank}.peak_rss_bytes`]),
      expert_hits: Number(fields[`rank.${rank}.expert_hits`]),
      expert_misses: Number(fields[`rank.${rank}.expert_misses`]),
      bytes_read: Number(fields[`rank.${rank}.bytes_read`]),
    })),
  };
}
