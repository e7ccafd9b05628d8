// Reads `.coli_usage`, Colibrì's record of how often each expert was routed: text with or without its two header
// records, or a binary table.
import { readFileSync, statSync } from "node:fs";
import { messageOf, Refusal } from "../errors.ts";

/** Counts by absolute layer, then expert. Layers that were never counted are left out. */
export type Usage = ReadonlyMap<number, ArrayLike<number>>;

/** The model that a history must be of. */
export interface UsageShape {
  /** Dense ones too. */
  readonly layers: number;
  readonly experts: number;
  readonly engine: number;
}

const MAX_BYTES = 256 << 20;
const TABLE_MAGIC = "IKU1";
const TABLE_START = 12;

type UsageRecord = readonly [layer: number, expert: number, count: number];

/** 32-bit FNV-1a. */
export function engineId(historyName: string): number {
  return Buffer.from(historyName).reduce((hash, byte) => Math.imul(hash ^ byte, 16777619) >>> 0, 2166136261);
}

function* tableRecords(file: Buffer): Generator<UsageRecord> {
  const [layers, experts] = file.length < TABLE_START ? [1, 1] : [file.readUInt32LE(4), file.readUInt32LE(8)];
  yield [-1, layers, experts];
  if (file.length < TABLE_START + 4 * layers * experts) throw new Error("it is cut short");
  for (let index = 0; index < layers * experts; index++)
    yield [Math.floor(index / experts), index % experts, file.readUInt32LE(TABLE_START + 4 * index)];
}

/** Up to the first word that is no number. */
function* textRecords(text: string): Generator<UsageRecord> {
  let isEmpty = true;
  for (const [, layer, expert, count] of text.matchAll(/\s*(-?\d+)\s+(-?\d+)\s+(\d+)/gy)) {
    isEmpty = false;
    yield [Number(layer), Number(expert), Number(count)];
  }
  if (isEmpty && text.trim()) throw new Error("it is not a usage history");
}

export function parseUsage(file: Buffer, { layers, experts, engine }: UsageShape): Usage {
  const isTable = file.toString("latin1", 0, TABLE_MAGIC.length) === TABLE_MAGIC;
  const usage = new Map<number, Float64Array>();
  for (const [layer, second, third] of isTable ? tableRecords(file) : textRecords(new TextDecoder().decode(file))) {
    if (layer === -1 && (second !== layers || third !== experts))
      throw new Error(`it is of ${second} layers of ${third} experts, but the model has ${layers} of ${experts}`);
    if (layer === -2 && second > 1) throw new Error(`its version is ${second}, and only 1 is implemented`);
    if (layer === -2 && third !== engine) throw new Error("it is of another family of models");
    if (layer < 0 || layer >= layers || second < 0 || second >= experts || third === 0 || third >= 2 ** 32) continue;
    const counts = usage.get(layer) ?? new Float64Array(experts);
    counts[second] = (counts[second] as number) + third;
    usage.set(layer, counts);
  }
  return usage;
}

export function readUsage(path: string, shape: UsageShape): Usage {
  try {
    const found = statSync(path, { throwIfNoEntry: false });
    if (!found?.isFile()) throw new Error("there is no such file");
    if (found.size > MAX_BYTES) throw new Error("it is too large to be a usage history");
    return parseUsage(readFileSync(path), shape);
  } catch (error) {
    throw new Refusal(`Cannot rank by ${path}: ${messageOf(error)}. A run of the model records a history.`);
  }
}
