import { median } from "../launcher/median.ts";
import type { OurRound } from "./ours.ts";
import type { PeerRound, Speed } from "./peer/protocol.ts";

export interface Round {
  ours: OurRound;
  peer: PeerRound;
  archive?: OurRound | undefined;
}

/** Each engine's median. */
export interface Medians {
  ours: number;
  peer: number;
}

export interface Spread {
  median: number;
  min: number;
  max: number;
}

export interface Phase extends Medians {
  /** Ours over the peer's, round by round: neighbours in time share most of the machine's noise. */
  ratio: Spread;
  peer_flash_attention: "on" | "off";
}

export interface Summary {
  prefill_tps: Phase;
  decode_tps: Phase;
  load_s: Medians;
  peak_rss_bytes: Medians;
  /** The archive's engine over the locally built one. */
  archive?: Record<keyof Speed, Spread> | undefined;
}

function spread(ratios: number[]): Spread {
  return { median: median(ratios), min: Math.min(...ratios), max: Math.max(...ratios) };
}

export function summarise(rounds: Round[]): Summary {
  const medians = (key: "load_s" | "peak_rss_bytes"): Medians => ({
    ours: median(rounds.map(({ ours }) => ours[key])),
    peer: median(rounds.map(({ peer }) => peer[key])),
  });
  const shipped = (key: keyof Speed): Spread =>
    spread(rounds.flatMap(({ ours, archive }) => (archive ? [archive[key] / ours[key]] : [])));
  return {
    archive: rounds[0]?.archive && { prefill_tps: shipped("prefill_tps"), decode_tps: shipped("decode_tps") },
    prefill_tps: comparePhase(rounds, "prefill_tps"),
    decode_tps: comparePhase(rounds, "decode_tps"),
    load_s: medians("load_s"),
    peak_rss_bytes: medians("peak_rss_bytes"),
  };
}

/** The peer's setting is chosen by its median over all rounds: the better of each round would pick up noise. */
function comparePhase(rounds: Round[], key: keyof Speed): Phase {
  const peerMedian = (setting: "on" | "off"): number =>
    median(rounds.map(({ peer }) => peer.flash_attention[setting][key]));
  const faster = peerMedian("on") >= peerMedian("off") ? "on" : "off";
  const ratios = rounds.map(({ ours, peer }) => ours[key] / peer.flash_attention[faster][key]);
  return {
    ours: median(rounds.map(({ ours }) => ours[key])),
    peer: peerMedian(faster),
    ratio: spread(ratios),
    peer_flash_attention: faster,
  };
}
