// What an engine says of itself, as types (docs/protocol.md). The names are those of Colibrì's HTTP API.
import type { Frame } from "./frames.ts";

export interface Hardware {
  /** Logical cores, of the whole machine. */
  readonly cores: number;
  readonly ram_total_gb: number;
  readonly ram_avail_gb: number;
  readonly gpus: number;
  readonly vram_total_gb: number;
  readonly cpu: string;
  readonly gpu: string;
}

/** How many experts lie in each tier, and their 10⁹ bytes. */
export interface Tiers {
  readonly vram: number;
  readonly ram: number;
  readonly disk: number;
  readonly vram_gb: number;
  readonly ram_gb: number;
}

const TIER_NAMES = ["disk", "ram", "vram"] as const;

/** A row for each layer of experts, in order. */
export class ExpertMap {
  constructor(
    readonly rows: number,
    readonly cols: number,
    readonly bytes: Buffer,
  ) {}

  private entry(row: number, expert: number): number {
    return this.bytes.readUInt8(row * this.cols + expert);
  }

  tier(row: number, expert: number): (typeof TIER_NAMES)[number] {
    return TIER_NAMES[this.entry(row, expert) >> 6] ?? "disk";
  }

  /** The bit length of its usage count. */
  heat(row: number, expert: number): number {
    return this.entry(row, expert) & 63;
  }
}

/** For each layer of experts, those that were routed to, ascending. */
export type Routed = number[][];

/** A whole turn. `expert_disk_s` overlaps the other times. */
export interface Profile {
  readonly wall_s: number;
  readonly prompt_tokens: number;
  readonly completion_tokens: number;
  readonly expert_disk_s: number;
  readonly expert_wait_s: number;
  readonly expert_matmul_s: number;
  readonly attention_s: number;
  readonly lm_head_s: number;
  readonly forwards: number;
}

/** A part of a turn. */
export interface Phases extends Omit<Profile, "prompt_tokens" | "completion_tokens"> {
  /** What the four phases leave of `wall_s`. */
  readonly other_s: number;
  /** Of `attention_s`: the embedding, and lookups in n-gram tables. */
  readonly embedding_s: number;
  /** Of `lm_head_s`: choosing and sending tokens. */
  readonly sampling_s: number;
  readonly bytes_read: number;
  readonly expert_hits: number;
  readonly expert_misses: number;
  /** With several ranks. */
  readonly cluster_bytes?: number;
  readonly cluster_round_trips?: number;
}

/** `phases` are the turn's, `tiers` are as it left them, and the counters run from the engine's start. */
export interface TelemetryStats {
  readonly phases: { readonly prefill: Phases; readonly decode: Phases };
  readonly tiers: Tiers & { readonly pinned: number };
  /** Experts that look-ahead named, and those of them that were needed. */
  readonly pilot_predicted: number;
  readonly pilot_foreseen: number;
  /** Experts that it began to read, and those of them that were needed. */
  readonly pilot_prefetched: number;
  readonly pilot_used: number;
  /** Routes of tokens to experts, those of them that were dropped, and their share of the weight. */
  readonly picks: number;
  readonly trimmed: number;
  readonly trimmed_weight: number;
}

function numbers<const Name extends string>({ fields }: Frame, ...names: Name[]): Record<Name, number> {
  return Object.fromEntries(names.map((name, at) => [name, Number(fields[at + 1])])) as Record<Name, number>;
}

/** The keys `PART.key` of a DONE frame. */
function phasesOf(keys: Readonly<Record<string, string>>, part: string): Phases {
  const members = Object.entries(keys).filter(([key]) => key.startsWith(`${part}.`));
  const phases = members.map(([key, value]) => [key.slice(part.length + 1), Number(value)]);
  return Object.fromEntries(phases);
}

function hardwareOf(frame: Frame): Hardware {
  const [cpu = "", gpu = ""] = frame.fields.slice(6).join(" ").split("|");
  const sizes = numbers(frame, "cores", "ram_total_gb", "ram_avail_gb", "gpus", "vram_total_gb");
  return { ...sizes, cpu: cpu.trim(), gpu: gpu.trim() };
}

function profileOf(frame: Frame): Profile {
  const times = ["expert_disk_s", "expert_wait_s", "expert_matmul_s", "attention_s", "lm_head_s"] as const;
  return numbers(frame, "wall_s", "prompt_tokens", "completion_tokens", ...times, "forwards");
}

function mapOf({ fields: [, rows, cols, hex = ""] }: Frame): ExpertMap {
  return new ExpertMap(Number(rows), Number(cols), Buffer.from(hex, "hex"));
}

function noRoutes(rows: number): Routed {
  return Array.from({ length: rows }, () => []);
}

/** The latest of each line. A model without experts has no maps. */
export class Telemetry {
  hardware: Hardware | undefined;
  tiers: Tiers = { vram: 0, ram: 0, disk: 0, vram_gb: 0, ram_gb: 0 };
  experts: ExpertMap | undefined;
  /** Since the DONE before the last. */
  hits: Routed | undefined;
  profile: Profile | undefined;

  /** The latest line of each verb, as the engine wrote it. */
  readonly lines = new Map<string, string>();

  /** Passes over other frames, and answers whether it was one of these. */
  take(frame: Frame): boolean {
    const [verb = ""] = frame.fields;
    if (verb === "HWINFO") this.hardware = hardwareOf(frame);
    else if (verb === "TIERS") this.tiers = numbers(frame, "vram", "ram", "disk", "vram_gb", "ram_gb");
    else if (verb === "EMAP") this.experts = mapOf(frame);
    else if (verb === "PROF") this.profile = profileOf(frame);
    else if (verb === "HITS") this.takeHits(frame);
    else if (verb !== "STAT") return false;
    this.lines.set(verb, frame.fields.join(" "));
    return true;
  }

  private takeHits(frame: Frame): void {
    const { rows, cols, bytes } = mapOf(frame);
    this.hits = noRoutes(rows);
    for (let bit = 0; bit < rows * cols; bit++) {
      if (bytes.readUInt8(bit >> 3) & (1 << (bit & 7))) this.hits[Math.floor(bit / cols)]?.push(bit % cols);
    }
  }

  /** A HITL frame, whose numbers depend on the map's size. */
  step({ fields: [, hex = ""] }: Frame): Routed {
    const { rows = 0, cols = 1 } = this.experts ?? {};
    const digits = rows * cols <= 1 << 16 ? 4 : 6;
    const routed = noRoutes(rows);
    for (let at = 0; at < hex.length; at += digits) {
      const cell = Number.parseInt(hex.slice(at, at + digits), 16);
      routed[Math.floor(cell / cols)]?.push(cell % cols);
    }
    return routed;
  }

  /** With the keys of a DONE frame. */
  stats(keys: Readonly<Record<string, string>>): TelemetryStats {
    return {
      phases: { prefill: phasesOf(keys, "prefill"), decode: phasesOf(keys, "decode") },
      tiers: { ...this.tiers, pinned: Number(keys.pinned) },
      pilot_predicted: Number(keys.pilot_predicted),
      pilot_foreseen: Number(keys.pilot_foreseen),
      pilot_prefetched: Number(keys.pilot_prefetched),
      pilot_used: Number(keys.pilot_used),
      picks: Number(keys.picks),
      trimmed: Number(keys.trimmed),
      trimmed_weight: Number(keys.trimmed_weight),
    };
  }
}
