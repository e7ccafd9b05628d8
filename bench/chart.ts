// The README's chart: a pair of bars for each row, scaled to the longer of the two.
import { formatValue, MEASURES, machinesOf, percent } from "./report.ts";
import type { Results } from "./results.ts";
import { type Row, rowsOf } from "./summary.ts";

const [WIDTH, MARGIN, TOP, ROW_HEIGHT] = [860, 20, 72, 42];
const [BAR_LEFT, BAR_WIDTH, BAR_HEIGHT] = [280, 285, 14];

// An image can't see the colour of the page around it, so it brings its own background.
const COLOURS = {
  paper: "#ffffff",
  edge: "#d1d9e0",
  ink: "#1f2328",
  faint: "#59636e",
  ours: "#0969da",
  peer: "#9aa4af",
};

function text(x: number, y: number, content: string, attributes: string = ""): string {
  const escaped = content.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${escaped}</text>`;
}

function bar(x: number, y: number, width: number, engine: "ours" | "peer"): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${BAR_HEIGHT}" rx="2" fill="${COLOURS[engine]}"/>`;
}

const FAINT = `font-size="12" fill="${COLOURS.faint}"`;
const STRONG = 'font-size="16" font-weight="bold"';

function drawRow(row: Row, index: number): string[] {
  const y = TOP + index * ROW_HEIGHT;
  const { name, unit } = MEASURES[row.measure];
  const bars = (["ours", "peer"] as const).flatMap((engine, place) => {
    const top = y + place * (BAR_HEIGHT + 2);
    const width = Math.round((BAR_WIDTH * row[engine]) / Math.max(row.ours, row.peer));
    const share = row.share && engine === "ours" ? `, ${percent(row.share.ours)} of the limit` : "";
    const label = `${formatValue(row, engine)} ${unit}${share}`;
    return [bar(BAR_LEFT, top, width, engine), text(BAR_LEFT + width + 6, top + 11, label, FAINT)];
  });
  return [
    text(MARGIN, y + 12, row.title),
    text(MARGIN, y + 27, row.share ? name : `${name} (less is better)`, FAINT),
    ...bars,
    text(WIDTH - MARGIN, y + 21, `${row.ratio.median.toFixed(2)}×`, `${STRONG} text-anchor="end"`),
  ];
}

export function drawChart(results: Results): string {
  const rows = rowsOf(results);
  const height = TOP + rows.length * ROW_HEIGHT + MARGIN / 2;
  const parts = [
    "<title>coli against llama.cpp</title>",
    `<rect x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8" fill="${COLOURS.paper}" stroke="${COLOURS.edge}"/>`,
    bar(MARGIN, 19, BAR_HEIGHT, "ours"),
    text(MARGIN + 20, 32, "coli", STRONG),
    bar(MARGIN + 70, 19, BAR_HEIGHT, "peer"),
    text(MARGIN + 90, 32, "llama.cpp", STRONG),
    text(MARGIN, 53, machinesOf(results), FAINT),
    text(WIDTH - MARGIN, 53, "Advantage", `${FAINT} text-anchor="end"`),
    ...rows.flatMap(drawRow),
  ];
  const size = `width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}"`;
  const font = `font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLOURS.ink}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${font}>\n  ${parts.join("\n  ")}\n</svg>\n`;
}
