import { PEER } from "./peer/install.ts";
import type { PeerRound } from "./peer/protocol.ts";
import { type Medians, type Round, type Spread, type Summary, summarise } from "./summary.ts";
import { type Geometry, WORKLOAD } from "./workload.ts";

export interface Report extends Summary {
  cpu: string;
  threads: number;
  family: string;
  layers: number;
  prompt_tokens: number;
  decode_tokens: number;
  isa: string;
  peer: PeerRound["build"] & { package: string };
  rounds: Round[];
}

export function buildReport(cpu: string, geometry: Geometry, rounds: [Round, ...Round[]]): Report {
  const [{ ours, peer }] = rounds;
  return {
    cpu,
    threads: ours.threads,
    family: geometry.model_type,
    layers: geometry.num_hidden_layers,
    prompt_tokens: WORKLOAD.promptTokens,
    decode_tokens: WORKLOAD.decodeTokens,
    isa: ours.isa,
    peer: { package: `${PEER.name} ${PEER.version}`, ...peer.build },
    ...summarise(rounds),
    rounds,
  };
}

export function formatReport(report: Report): string {
  const { peer, archive, prefill_tps: prefill, decode_tps: decode } = report;
  const build = [
    `${peer.release} from ${peer.package}`,
    peer.library,
    ...peer.features.filter((feature) => /VNNI|DOTPROD|INT8/.test(feature)),
    `${(peer.repacked_bytes / 1e9).toFixed(2)} GB repacked`,
  ];
  return [
    `CPU        ${report.cpu}; threads: ${report.threads}`,
    `Model      ${report.family}, random 4-bit weights; layers: ${report.layers}`,
    `coli       ${report.isa}`,
    `llama.cpp  ${build.filter(Boolean).join(", ")}`,
    `           flash attention ${prefill.peer_flash_attention} for prefill, ${decode.peer_flash_attention} for decode`,
    "",
    row(`Median of ${report.rounds.length}`, "coli", "llama.cpp", "coli / llama.cpp (range)"),
    row(`prefill ${report.prompt_tokens}, tok/s`, ...pair(prefill, 1), ratio(prefill.ratio)),
    row(`decode ${report.decode_tokens}, tok/s`, ...pair(decode, 1), ratio(decode.ratio)),
    row("load, s", ...pair(report.load_s, 1)),
    row("peak RSS, GB", ...pair(report.peak_rss_bytes, 2, 1e9)),
    ...(archive
      ? ["", `Archive / local build: prefill ${ratio(archive.prefill_tps)}, decode ${ratio(archive.decode_tps)}`]
      : []),
  ].join("\n");
}

function row(label: string, ours: string, peer: string, comparison: string = ""): string {
  return `${label.padEnd(20)}${ours.padStart(8)}${peer.padStart(11)}   ${comparison}`.trimEnd();
}

function pair({ ours, peer }: Medians, digits: number, unit: number = 1): [string, string] {
  return [(ours / unit).toFixed(digits), (peer / unit).toFixed(digits)];
}

function ratio({ median, min, max }: Spread): string {
  return `${median.toFixed(2)}x (${min.toFixed(2)}-${max.toFixed(2)})`;
}
