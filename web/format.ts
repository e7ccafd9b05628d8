// Numbers as the page shows them.

export const NONE = "–";

export function count(value: number): string {
  return value.toLocaleString("en");
}

/** Three significant digits, and whole numbers from 100 on. */
export function figure(value: number | null | undefined): string {
  if (value === null || value === undefined) return NONE;
  return value >= 99.95 ? count(Math.round(value)) : value.toFixed(value >= 9.995 ? 1 : 2);
}

function scaled(value: number, units: readonly string[]): string {
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${(value / 1000 ** power).toFixed(power === 0 ? 0 : 1)}${units[power]}`;
}

export function bytes(value: number): string {
  return scaled(value, [" B", " kB", " MB", " GB", " TB"]);
}

export function parameters(value: number): string {
  return scaled(value, ["", "K", "M", "B", "T"]);
}

export function seconds(value: number): string {
  if (value < 0.001) return "< 1 ms";
  return value < 1 ? `${Math.round(value * 1000)} ms` : `${figure(value)} s`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
