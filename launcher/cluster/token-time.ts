// How long a cluster takes to decode a token. A layer waits for its slowest rank, and picks fall unevenly, so the
// time is a mean over drawn routes.
import { type LayerWork, layerTime, type Overlap, tokenTime } from "../streaming/token-time.ts";
import { RandomBytes } from "../synth/random.ts";

/** Layers drawn, of all tokens together. The means are then good to about 0.5%. */
const DRAWS = 20_000;

/** As native/runtime/cluster/wire.h lays them out. */
const ORDER_BYTES = 120;
const REPLY_BYTES = 40;
const PICK_BYTES = 8;

export interface Link {
  readonly bytes_per_s: number;
  /** One way. */
  readonly latency_s: number;
}

/** Of each machine. */
export interface Rates {
  readonly memory: number;
  readonly disk: number;
}

export interface Holding {
  readonly experts: number;
  readonly cached: number;
  /** How often they are picked, beside the other ranks'. */
  readonly heat: number;
  readonly hitRate: number;
}

export interface SharedLayer extends LayerWork {
  readonly experts: number;
  /** Of an expert's input and output. */
  readonly width: number;
  readonly ranks: readonly Holding[];
}

export interface ClusterTime {
  readonly token_s: number;
  /** What a link without latency or limit would save. */
  readonly link_s: number;
  readonly bytes_per_token: number;
  readonly round_trips_per_token: number;
}

/** Picks for each rank. A token picks no expert twice, so each pick takes an expert's heat from its rank. */
function drawPicks({ active, ranks }: SharedLayer, uniform: () => number): number[] {
  const urns = ranks.map(({ heat, experts }) => ({ heat, experts, picks: 0 }));
  const left = ({ heat, experts, picks }: (typeof urns)[number]): number => experts && heat * (1 - picks / experts);
  for (let pick = 0; pick < active; pick++) {
    let point = uniform() * urns.reduce((sum, urn) => sum + left(urn), 0);
    for (const urn of urns) {
      point -= left(urn);
      if (point >= 0) continue;
      urn.picks++;
      break;
    }
  }
  return urns.map(({ picks }) => picks);
}

/** To one rank and back: a row goes out, and a row for each pick returns. Look-ahead's guesses may go before. */
function exchangeBytes({ width, active }: SharedLayer, picks: number, guessed: boolean): number {
  const guesses = guessed ? ORDER_BYTES + 4 * active : 0;
  return guesses + ORDER_BYTES + REPLY_BYTES + PICK_BYTES * picks + 4 * width * (1 + picks);
}

export function clusterTime(
  otherBytes: number,
  layers: readonly SharedLayer[],
  overlap: Overlap,
  rates: Rates,
  link: Link,
): ClusterTime {
  const tokens = Math.ceil(DRAWS / layers.length);
  const words = new RandomBytes(0, "routes").words(2 * tokens * layers.reduce((sum, { active }) => sum + active, 0));
  let drawn = 0;
  const uniform = (): number => Number(words[drawn++]) / 2 ** 32;
  const sums = { seconds: 0, unlinked: 0, bytes: 0, trips: 0 };
  for (const [index, layer] of layers.entries()) {
    for (let token = 0; token < tokens; token++) {
      const picks = drawPicks(layer, uniform);
      // Each rank's time includes the dense part, which it waits for while it reads ahead.
      const [own = 0, ...others] = layer.ranks.map(({ hitRate }, rank) => {
        const active = Number(picks[rank]);
        const hits = Array.from({ length: active }, uniform).filter((point) => point < hitRate).length;
        const drawnWork = { ...layer, active, hitRate: active ? hits / active : 1 };
        return layerTime(drawnWork, index, overlap, rates.memory, rates.disk).token_s;
      });
      // It all passes rank 0's one link.
      const bytes = picks.reduce((sum, count, rank) => {
        const guessed = overlap === "layer" && index > 0 && layer.ranks[rank]?.hitRate !== 1;
        return sum + (rank && count && exchangeBytes(layer, count, guessed));
      }, 0);
      const slowest = Math.max(...others);
      sums.seconds += Math.max(own, bytes && slowest + 2 * link.latency_s + bytes / link.bytes_per_s);
      sums.unlinked += Math.max(own, slowest);
      sums.bytes += bytes;
      sums.trips += bytes && 1;
    }
  }
  const rest = tokenTime({ otherBytes, layers: [] }, overlap, rates.memory, rates.disk);
  return {
    token_s: rest.token_s + sums.seconds / tokens,
    link_s: (sums.seconds - sums.unlinked) / tokens,
    bytes_per_token: Math.round(sums.bytes / tokens),
    round_trips_per_token: sums.trips / tokens,
  };
}
