// A random checkpoint of any geometry: exactly the tensors that its family declares.
import { writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { derive } from "../derived/rules.ts";
import { Refusal } from "../errors.ts";
import type { Distribution, FamilyEntry } from "../family-table.ts";
import { readJsonObject, readText } from "../files.ts";
import { LAYOUT } from "../limits.ts";
import { describeConfig, familyOf } from "../model/checkpoint.ts";
import { JsonConfig } from "../model/config-reader.ts";
import { product, type Weight } from "../model/declarations.ts";
import {
  convertedName,
  type FloatFormat,
  type Format,
  floatBytes,
  isQuant,
  quantised,
  tiledShape,
} from "../model/formats.ts";
import { PublishedFormats } from "../model/published-formats.ts";
import { describeTowers, towersOf } from "../model/towers.ts";
import { createFolder } from "../new-folder.ts";
import { configText, cutLayerLists, intendedKey, parseOverride, setKey } from "./overrides.ts";
import { declareFormat, type PublishedFormat, scaledTensors, type Tensor } from "./published.ts";
import { RandomBytes } from "./random.ts";
import { randomFloats, randomIntegers, randomTiles } from "./values.ts";

export interface SynthOptions {
  readonly config: string;
  readonly out: string;
  readonly layers?: number;
  readonly set?: readonly string[];
  /** @default "bf16" */
  readonly format?: Format | PublishedFormat;
  /** @default 0 */
  readonly seed?: number;
  readonly draftHead?: boolean | undefined;
  /** Whether it has the towers that the config describes, where they fit its text model. @default true */
  readonly towers?: boolean;
}

const PIECE_BYTES = 4 << 20;
const DTYPE_NAMES: Record<FloatFormat, string> = { f32: "float32", f16: "float16", bf16: "bfloat16" };

function distributionOf({ random, columns }: Weight): Distribution {
  return random ?? { mean: 0, spread: 1 / Math.sqrt(columns) };
}

function tensorOf(weight: Weight, format: Format): Tensor {
  if (weight.derivation) {
    const { view, derivation } = weight;
    const data = derive(derivation, product(view.shape));
    let done = 0;
    const make: Tensor["make"] = (_, units) => {
      done += units;
      return data.subarray(8 * (done - units), 8 * done);
    };
    return { name: view.name, dtype: "I64", shape: view.shape, units: product(view.shape), unitBytes: 8, make };
  }
  if (weight.below !== undefined) {
    const { view, below } = weight;
    const make: Tensor["make"] = (random, units) => randomIntegers(random, units, below);
    return { name: view.name, dtype: "I64", shape: view.shape, units: product(view.shape), unitBytes: 8, make };
  }
  const distribution = distributionOf(weight);
  const quant = quantised(weight, isQuant(format) ? format : undefined);
  if (quant) {
    const shape = tiledShape(weight, quant);
    const make: Tensor["make"] = (random, units) => randomTiles(random, units, quant, distribution);
    return {
      name: convertedName(weight, quant),
      dtype: "U8",
      shape,
      units: product(shape.slice(0, 2)),
      unitBytes: LAYOUT.tileBytes,
      make,
    };
  }
  const floats = isQuant(format) ? "bf16" : format;
  const { name, shape } = weight.view;
  const make: Tensor["make"] = (random, units) => randomFloats(random, units, floats, distribution);
  return { name, dtype: floats.toUpperCase(), shape, units: product(shape), unitBytes: floatBytes(floats), make };
}

/** Tiled tensors come first, which keeps them on cache lines. Several views may share one tensor. */
function tensorsOf(weights: Iterable<Weight>, format: Format, config: JsonConfig): Tensor[] {
  const published = new PublishedFormats(config);
  const packed = config.find("quantization_config.quant_method").value === "compressed-tensors";
  const byName = new Map<string, Tensor>();
  for (const weight of weights) {
    const blocks = published.blocksOf(weight);
    const tensors = blocks
      ? scaledTensors(weight.view, blocks, distributionOf(weight), packed)
      : [tensorOf(weight, format)];
    for (const tensor of tensors) byName.set(tensor.name, tensor);
  }
  return [...byName.values()].sort((a, b) => b.unitBytes - a.unitBytes);
}

function* safetensors(tensors: readonly Tensor[], format: Format, seed: number): Generator<Uint8Array> {
  let offset = 0;
  const entries = tensors.map(({ name, dtype, shape, units, unitBytes }) => {
    offset += units * unitBytes;
    return [name, { dtype, shape, data_offsets: [offset - units * unitBytes, offset] }];
  });
  const metadata = isQuant(format) ? { "coli.format": String(LAYOUT.formatVersion) } : { format: "pt" };
  const header = JSON.stringify({ __metadata__: metadata, ...Object.fromEntries(entries) });
  const length = Math.ceil((8 + header.length) / 4096) * 4096 - 8;
  yield new Uint8Array(BigUint64Array.of(BigInt(length)).buffer);
  yield Buffer.from(header.padEnd(length));
  for (const { name, units, unitBytes, make } of tensors) {
    const random = new RandomBytes(seed, name);
    const piece = Math.floor(PIECE_BYTES / unitBytes);
    for (let done = 0; done < units; done += piece) yield make(random, Math.min(piece, units - done));
  }
}

export async function synthesise(
  families: readonly FamilyEntry[],
  options: SynthOptions,
): Promise<{ family: string; out: string; format: Format | PublishedFormat; tensors: number; bytes: number }> {
  const { format: chosen = "bf16", seed = 0 } = options;
  const [format, published] = chosen === "fp8" || chosen === "mxfp4" ? (["bf16", chosen] as const) : [chosen];
  const json = readJsonObject(options.config);
  const overrides = (options.set ?? [])
    .map(parseOverride)
    .map(([key, value]) => [intendedKey(json, key), value] as const);
  const added = overrides.filter(([key, value]) => !setKey(json, key, value));
  const config = new JsonConfig(options.config, json);
  const family = familyOf(families, config);
  if (options.draftHead && !family.capabilities.includes("draft-head"))
    throw new Refusal(`--draft-head: the family ${family.id} has no draft head. Leave it out.`);
  if (options.layers !== undefined) {
    if (family.layerKeys.length === 0)
      throw new Refusal(`--layers: no config key counts the layers of ${family.id}. Use --set.`);
    const { key, value } = config.find(family.layerKeys.join("|"));
    cutLayerLists(json, value, options.layers);
    setKey(json, key, options.layers);
  }
  // The weights are in `format`, whatever the published ones were.
  declareFormat(json, published);
  for (const key of ["dtype", ...("torch_dtype" in json ? ["torch_dtype"] : [])])
    json[key] = DTYPE_NAMES[isQuant(format) ? "bf16" : format];

  const { inventory, sizes } = describeConfig(family, config, () => false, options.draftHead ? "assumed" : "without");
  const towers =
    options.towers === false ? [] : towersOf({ towers: describeTowers(family, config, sizes, () => false) });
  const weights = [...inventory.everyWeight(), ...towers.flatMap((tower) => tower.inventory.weights)];
  const tensors = tensorsOf(weights, format, config);
  const unread = added.find(
    ([key, value]) =>
      ![...(value === null ? config.asked : config.used), "eos_token_id"].some((read) =>
        `${read}.`.startsWith(`${key}.`),
      ),
  );
  if (unread)
    throw new Refusal(
      `--set ${unread[0]}: the config has no such key, and ${family.id} doesn't read one, or reads another spelling first. Use the config's.`,
    );

  const bytesOf = ({ units, unitBytes }: Tensor): number => units * unitBytes;
  const bytes = tensors.reduce((total, tensor) => total + bytesOf(tensor), 0);
  const { name, shape } = tensors.reduce((a, b) => (bytesOf(b) > bytesOf(a) ? b : a));
  const remedy = `, or cut the model with --layers and --set; its largest tensor is ${name} [${shape.join(", ")}]`;
  const fill = async (folder: string): Promise<void> => {
    writeFileSync(join(folder, "config.json"), configText(json, readText(options.config)));
    await writeFile(join(folder, "model.safetensors"), safetensors(tensors, format, seed));
  };
  const out = await createFolder(options.out, bytes, fill, remedy);
  return { family: family.id, out, format: chosen, tensors: tensors.length, bytes };
}
