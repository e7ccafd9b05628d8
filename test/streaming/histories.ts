// Reads and writes .coli_usage without the product's help.
import { readFileSync } from "node:fs";

export function fnv1a(name: string): number {
  return [...Buffer.from(name)].reduce((hash, byte) => Math.imul(hash ^ byte, 16777619) >>> 0, 2166136261);
}

export function textOf(records: readonly (readonly number[])[]): string {
  return records.map((record) => `${record.join(" ")}\n`).join("");
}

export function recordsIn(path: string): number[][] {
  const lines = readFileSync(path, "utf8").split("\n").slice(0, -1);
  return lines.map((line) => line.split(" ").map(Number));
}

export function countsIn(path: string): number[][] {
  return recordsIn(path).filter(([layer]) => layer >= 0);
}

export function routesIn(path: string): number {
  return countsIn(path).reduce((sum, [, , count]) => sum + count, 0);
}
