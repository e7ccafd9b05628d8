// A scenario's model, in the form that each engine reads.
import { existsSync, statfsSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { openModel } from "../launcher/commands/open-model.ts";
import { engineFlags } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import type { FamilyEntry } from "../launcher/family-table.ts";
import { readJsonObject } from "../launcher/files.ts";
import { type Checkpoint, describeConfig, familyOf } from "../launcher/model/checkpoint.ts";
import { JsonConfig } from "../launcher/model/config-reader.ts";
import type { Weight } from "../launcher/model/declarations.ts";
import { log } from "../launcher/output.ts";
import { cutLayerLists, intendedKey, setKey } from "../launcher/synth/overrides.ts";
import type { SynthOptions } from "../launcher/synth/synth.ts";
import type { PublishedConfig } from "./gguf/layout.ts";
import { ensureGguf } from "./gguf/random-model.ts";
import { ensureRealGguf } from "./gguf/real-model.ts";
import type { ModelSource } from "./scenarios.ts";
import type { Setup } from "./setup.ts";
import { run } from "./subprocess.ts";
import { modelName, WORKLOAD } from "./workload.ts";

type Geometry = PublishedConfig & Record<string, unknown>;

const FORMAT = "int4";
/** Q4_0's 4.5 bits, and something for the wider head. */
const BYTES_PER_WEIGHT = 0.6;
const USABLE_SHARE = 0.85;
/** For the contexts, the launchers and the bandwidth probe. */
const SPARE_BYTES = 2.5e9;

export interface Model {
  readonly checkpoint: Checkpoint;
  readonly quant?: "int8";
  readonly gguf: string;
  /** Such as "8 of 48 layers", unless it is whole. */
  readonly cut?: string | undefined;
}

export function geometryFile(packageRoot: string, name: string): string {
  return join(packageRoot, "bench/geometries", `${name}.json`);
}

/** In a process of its own, so that its buffers don't count towards this one's peak memory. */
export function writeCheckpoint(packageRoot: string, { set = [], ...options }: SynthOptions): void {
  const args = [...engineFlags(options), ...set.flatMap((override) => ["--set", override])];
  run("coli-gen synth", process.execPath, [join(packageRoot, "bin/coli-gen.js"), "synth", "--no-towers", ...args]);
}

function layersOf(config: string): number {
  const json = readJsonObject(config);
  return Number(new JsonConfig(config, json).find(intendedKey(json, "num_hidden_layers")).value);
}

export function cutGeometry(config: string, layers: number): Geometry {
  const json = readJsonObject(config);
  cutLayerLists(json, layersOf(config), layers);
  setKey(json, intendedKey(json, "num_hidden_layers"), layers);
  return json as Geometry;
}

function estimatedBytes(families: readonly FamilyEntry[], config: string, layers: number): number {
  const json = new JsonConfig(config, cutGeometry(config, layers));
  const { weights, expertLayers } = describeConfig(familyOf(families, json), json, () => false).inventory;
  const count = (list: readonly Weight[]): number => list.reduce((sum, { rows, columns }) => sum + rows * columns, 0);
  return (
    BYTES_PER_WEIGHT * expertLayers.reduce((sum, each) => sum + each.count * count(each.expert(0)), count(weights))
  );
}

function checkpointFolder(scratch: string, geometry: Geometry): string {
  return join(scratch, `${modelName(geometry, FORMAT)}-${FORMAT}`);
}

/** By the machine's whole memory rather than what is free, so that the next run finds the same files. */
export async function layersThatFit(
  { scratch, local, archive }: Pick<Setup, "scratch" | "local" | "archive">,
  config: string,
  step: number,
  memory: number = Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
): Promise<number> {
  const families = await local.host.families();
  const { bavail, bsize } = statfsSync(scratch);
  for (let layers = layersOf(config); layers > 0; layers -= step) {
    const bytes = estimatedBytes(families, config, layers);
    const written = existsSync(checkpointFolder(scratch, cutGeometry(config, layers)));
    const inMemory = (archive ? 3 : 2) * bytes + SPARE_BYTES <= USABLE_SHARE * memory;
    if (inMemory && (written || 2 * bytes <= USABLE_SHARE * bavail * bsize)) return layers;
  }
  throw new Refusal(`Not even ${step} of the layers of ${config} fit in memory and in ${scratch}. Leave it out.`);
}

/** The most layers, up to --layers, of a model that is written already or that the disk has room for. */
export async function layersOnDisk(
  { scratch, local, layers: most = Number.POSITIVE_INFINITY }: Pick<Setup, "scratch" | "local" | "layers">,
  config: string,
): Promise<number> {
  const families = await local.host.families();
  const { bavail, bsize } = statfsSync(scratch);
  for (let layers = Math.min(most, layersOf(config)); layers > 0; layers--) {
    const written = existsSync(checkpointFolder(scratch, cutGeometry(config, layers)));
    if (written || estimatedBytes(families, config, layers) <= USABLE_SHARE * bavail * bsize) return layers;
  }
  throw new Refusal(`Not even one of the layers of ${config} fits in ${scratch}. Choose another --scratch.`);
}

export function ensureCheckpoint(
  { packageRoot, scratch }: Setup,
  config: string,
  layers: number,
): { folder: string; geometry: Geometry; isNew: boolean } {
  const geometry = cutGeometry(config, layers);
  const folder = checkpointFolder(scratch, geometry);
  const isNew = !existsSync(folder);
  if (isNew) {
    log(`Writing ${folder}`);
    writeCheckpoint(packageRoot, { config, out: folder, format: FORMAT, seed: WORKLOAD.seed, layers });
  }
  return { folder, geometry, isNew };
}

export function describeCut(config: string, layers: number): string | undefined {
  return layers < layersOf(config) ? `${layers} of ${layersOf(config)} layers` : undefined;
}

/** Writes what the scratch folder lacks. */
export async function prepareModel(setup: Setup, source: ModelSource): Promise<Model> {
  const { packageRoot, scratch, local } = setup;
  if ("published" in source) {
    if (setup.layers) log(`--layers doesn't cut real weights, so ${source.published} runs whole.`);
    const checkpoint = await openModel(local.host, source.published, "all");
    return { checkpoint, quant: "int8", gguf: await ensureRealGguf(scratch, checkpoint.folder, "Q8_0") };
  }
  const config = geometryFile(packageRoot, source.geometry);
  const most = source.fitInSteps ? await layersThatFit(setup, config, source.fitInSteps) : layersOf(config);
  const layers = Math.min(most, setup.layers ?? most);
  const { folder, geometry } = ensureCheckpoint(setup, config, layers);
  return {
    checkpoint: await openModel(local.host, folder, "all"),
    gguf: ensureGguf(scratch, geometry),
    cut: describeCut(config, layers),
  };
}
