// What record.py wrote, and short ways to prepare a file.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { prepareMedia } from "../../launcher/media/prepare.ts";
import { CENTRED_COLOURS, type Processor } from "../../launcher/media/processor.ts";
import { ROOT } from "../support/commands.ts";

const FOLDER = process.env.RECORDED_MEDIA ?? join(ROOT, "test/media/recorded");

export const recorded = (name: string) => readFileSync(join(FOLDER, name));
export const recordedValues = (name: string) => new Float32Array(new Uint8Array(gunzipSync(recorded(name))).buffer);
export const CASES = JSON.parse(recorded("cases.json").toString());

const patches = { patch: 3, merge: 2, frames: 2, ...CENTRED_COLOURS };
export const PROCESSORS = {
  "stretched-patches": { kind: "stretched-patches", ...patches, leastPixels: 36, mostPixels: 1e6 },
  "padded-patches": { kind: "padded-patches", ...patches, leastTokens: 1, mostTokens: 1000 },
  "native-patches": {
    kind: "native-patches",
    ...patches,
    frames: 1,
    mostPatches: 99,
    mostPatchesAlong: 512,
    flattensLast: true,
  },
  "letterboxed-lines": {
    kind: "letterboxed-lines",
    ...patches,
    merge: 3,
    frames: 1,
    leastPixels: 0,
    mostTokens: 99,
    widest: 0,
  },
  tiles: { kind: "tiles", patch: 5, frames: 2, ...CENTRED_COLOURS, scale: 1, mostEnlargedEdge: 2048 },
  "mel-levels": {
    kind: "mel-levels",
    ...{ rate: 16000, hopSeconds: 0.05, hopsPerWindow: 2, bands: 80, levels: 16, lowest: -7, highest: 2 },
  },
} as const;

export function prepare(bytes: Uint8Array, processor: Processor, folder = FOLDER, tokens = 1 << 16) {
  const modality = processor.kind === "mel-levels" ? "audio" : "image";
  return prepareMedia({ modality, name: "my file", bytes }, { processor }, folder, tokens);
}

export function folderWith(parent: string, files: Record<string, unknown>) {
  const folder = mkdtempSync(join(parent, "model "));
  for (const [name, json] of Object.entries(files)) writeFileSync(join(folder, name), `\uFEFF${JSON.stringify(json)}`);
  return folder;
}

export function largestError(actual: Float32Array, expected: ArrayLike<number>) {
  if (actual.length !== expected.length) throw new Error(`${actual.length} values rather than ${expected.length}`);
  return actual.reduce((most, value, at) => Math.max(most, Math.abs(value - expected[at])), 0);
}

/** Mono floats, after a chunk of odd size. */
export function wavOf(samples: Float32Array, rate: number) {
  const header = Buffer.from(`RIFF....WAVEnote\x01\0\0\0!\0fmt \x10\0\0\0\x03\0\x01\0........\x04\0\x20\0data....`);
  header.writeUInt32LE(46 + samples.byteLength, 4);
  header.writeUInt32LE(rate, 34);
  header.writeUInt32LE(4 * rate, 38);
  header.writeUInt32LE(samples.byteLength, 50);
  return Buffer.concat([header, Buffer.from(samples.buffer)]);
}
