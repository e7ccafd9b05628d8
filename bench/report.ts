import { table } from "../launcher/output.ts";
import type { Results } from "./results.ts";
import type { Target } from "./scenarios.ts";
import { CHECK_HEADINGS, checkCells } from "./streaming/checks.ts";
import { checksOf, type Row, rowsOf, type Spread } from "./summary.ts";

export const MEASURES: Record<Row["measure"], { name: string; unit: string; scale: number }> = {
  prefill: { name: "prefill", unit: "tokens/s", scale: 1 },
  decode: { name: "decode", unit: "tokens/s", scale: 1 },
  start: { name: "start to first token", unit: "s", scale: 1 },
  memory: { name: "peak memory", unit: "GB", scale: 1e9 },
};

export function formatValue(row: Row, engine: "ours" | "peer"): string {
  const digits = { minimumSignificantDigits: 3, maximumSignificantDigits: 3 };
  return (row[engine] / MEASURES[row.measure].scale).toLocaleString("en", digits);
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(0)}%`;
}

function formatSpread({ median, min, max }: Spread): string {
  return `${median.toFixed(2)}×${min < max ? ` (${min.toFixed(2)}–${max.toFixed(2)})` : ""}`;
}

function formatTarget({ ratio, strictly, orShare, leastShare }: Target): string {
  const [instead, floor] = [orShare && ` or ${percent(orShare)}`, leastShare && `; at least ${percent(leastShare)}`];
  return `${strictly ? "over " : ""}${ratio}×${instead ?? ""}${floor ?? ""}`;
}

type Column = [heading: string, cell: (row: Row) => string];

const COLUMNS: Column[] = [
  ["Model", ({ title }) => title],
  ["Measure", ({ measure }) => `${MEASURES[measure].name}, ${MEASURES[measure].unit}`],
  ["coli", (row) => formatValue(row, "ours")],
  ["llama.cpp", (row) => formatValue(row, "peer")],
  ["Advantage (range)", ({ ratio }) => formatSpread(ratio)],
  ["Share of limit (llama.cpp's)", ({ share }) => (share ? `${percent(share.ours)} (${percent(share.peer)})` : "")],
  ["Target", ({ target }) => formatTarget(target)],
  ["Met", ({ met }) => (met ? "yes" : "no")],
];
const ARCHIVE_COLUMN: Column = ["Archive over local build", ({ archive }) => (archive ? formatSpread(archive) : "")];

function markdownTable([headings = [], ...rows]: string[][]): string {
  return [headings, headings.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function machinesOf(results: Results): string {
  return [...new Set(Object.values(results).map(({ machine }) => machine))].join("; ");
}

export function formatReport(results: Results, markdown: boolean = false): string {
  const rows = rowsOf(results);
  const columns = rows.some(({ archive }) => archive) ? [...COLUMNS, ARCHIVE_COLUMN] : COLUMNS;
  const cells = [columns.map(([heading]) => heading), ...rows.map((row) => columns.map(([, cell]) => cell(row)))];
  const checks = [CHECK_HEADINGS, ...checksOf(results).map((row) => checkCells(row, formatSpread))];
  const tables = [cells, checks].filter(({ length }) => length > 1).map(markdown ? markdownTable : table);
  const notes = Object.entries(results).flatMap(([name, { date, notes }]) => [
    `- ${name}, ${date}`,
    ...notes.map((note) => `  - ${note}`),
  ]);
  return [machinesOf(results), ...tables, notes.join("\n")].join("\n\n");
}
