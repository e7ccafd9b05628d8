// What the routes under /dashboard answer. The page imports this file too, so it imports nothing.

export interface AtlasStatus {
  /** `waiting` is for other requests to end. */
  readonly state: "idle" | "measuring" | "waiting";
  /** Prompts. */
  readonly done: number;
  readonly total: number;
  /** Of the atlas that there is. */
  readonly measuredAt: string | null;
  /** Why the last measurement failed, or was not saved. */
  readonly problem: string | null;
}

/** In place of a topic's number. */
export const GENERAL = -1;
export const UNCERTAIN = -2;

/** The last three lists have an entry for each expert, row by row. */
export interface AtlasView {
  readonly topics: readonly string[];
  /** How many were counted, in all topics. */
  readonly tokens: number;
  readonly topic: readonly number[];
  /** How many times more often its best topic's tokens go to it than the others'. */
  readonly lift: readonly number[];
  readonly routed: readonly number[];
}

export interface Speed {
  /** Tokens a second, of all replies together; null between replies. */
  readonly now: number | null;
  /** The tokens of each of the last whole seconds, oldest first. */
  readonly seconds: readonly number[];
}

export interface LastTurn {
  readonly decodeTps: number | null;
  readonly prefillTps: number | null;
  /** The share of experts that were in memory when they were needed. */
  readonly hitRate: number | null;
  readonly peakBytes: number;
}

export interface DashboardState {
  readonly model: string;
  readonly family: string;
  readonly context: number;
  readonly parameters: { readonly total: number; readonly active: number };
  /** The layer of each of the map's rows. Dense layers have none. */
  readonly expertLayers: readonly number[];
  readonly can: {
    readonly chat: boolean;
    readonly thinking: boolean;
    readonly modalities: readonly ("image" | "audio")[];
  };
  /** Bytes, as planned. */
  readonly memory: Readonly<Record<"budget" | "total" | "weights" | "cache" | "state" | "experts", number>>;
  readonly speed: Speed;
  readonly last: LastTurn | null;
  /** Null for a model without experts. */
  readonly atlas: AtlasStatus | null;
}
