// The folder that a family is inferred from, and the oracle case that is made of it.
import { existsSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { Refusal } from "../../launcher/errors.ts";
import { readJsonObject, readText, writeAtomically } from "../../launcher/files.ts";
import { shardNames } from "../../launcher/model/shards.ts";
import { ACTIVATIONS } from "../../launcher/verify/activations.ts";
import { type OracleCase, readCase } from "../../launcher/verify/cases.ts";
import { readShapes, type Shapes } from "./tensors.ts";

/** A case is committed, and goes into every archive. */
export const MOST_CASE_BYTES = 20_000_000;
const INDEX = "model.safetensors.index.json";

export interface Source {
  readonly folder: string;
  readonly config: Record<string, unknown>;
  readonly shapes: Shapes;
  readonly bytes: number;
  readonly oracle: OracleCase | undefined;
}

export function readSource(folder: string): Source {
  const config = readJsonObject(join(folder, "config.json"));
  const shapes = readShapes(folder);
  const outside = shardNames(folder).find((name) => /[/\\]/.test(name));
  if (outside)
    throw new Refusal(`${join(folder, INDEX)} names ${JSON.stringify(outside)}, which is not in its folder.`);
  const bytes = shardNames(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
  const oracle = existsSync(join(folder, "expected.json")) ? readCase(folder) : undefined;
  return { folder, config, shapes, bytes, oracle };
}

/** The Hub's id, if the config or the cache's path has it. */
export function publishedId({ folder, config }: Source): string | undefined {
  const cached = /models--([^/\\]+?)--([^/\\]+)/.exec(resolve(folder))?.slice(1).join("/");
  return [cached, config._name_or_path].find(
    (id): id is string => /^\w[\w.-]*\/\w[\w.-]*$/.test(`${id}`) && typeof id === "string",
  );
}

/** Edited as text, since Python tells 5.0 from 5. */
export function withKeys(json: string, keys: Readonly<Record<string, unknown>>): string {
  const entries = Object.entries(keys).map(([key, value]) => `\n  ${JSON.stringify(key)}: ${JSON.stringify(value)},`);
  return json.replace("{", () => `{${entries.join("")}`);
}

export function retypedConfig({ folder, config }: Pick<Source, "folder" | "config">, type: string): string {
  const text = readText(join(folder, "config.json"));
  if (config.model_type === undefined) return withKeys(text, { model_type: type });
  return text.replace(/("model_type"\s*:\s*)("(?:\\.|[^"\\])*"|[\w.-]+)/g, (whole, key: string, value: string) =>
    JSON.parse(value) === config.model_type ? key + JSON.stringify(type) : whole,
  );
}

/** Writes the source as a case of `type` into `out`. Weights too large to keep are linked. */
export function writeCase(source: Source, type: string, out: string): void {
  const { folder, bytes } = source;
  writeAtomically(join(out, "config.json"), retypedConfig(source, type));
  // The weights are kept, so no seed has to make them.
  const { synth: _, ...expected } = readJsonObject(join(folder, "expected.json"));
  const lines = Object.entries({ ...expected, model_type: type }).map(
    ([key, value]) => `  ${JSON.stringify(key)}: ${JSON.stringify(value)}`,
  );
  writeAtomically(join(out, "expected.json"), `{\n${lines.join(",\n")}\n}\n`);
  const optional = [INDEX, ACTIVATIONS, "loading.json"].filter((name) => existsSync(join(folder, name)));
  for (const name of [...shardNames(folder), ...optional]) {
    if (bytes > MOST_CASE_BYTES) symlinkSync(resolve(folder, name), join(out, name));
    else writeAtomically(join(out, name), readFileSync(join(folder, name)));
  }
}
