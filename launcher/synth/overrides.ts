import JSON5 from "json5";
import { Refusal, UsageError } from "../errors.ts";
import { isRecord } from "../files.ts";

/** `KEY=VALUE`, where the value is JSON or else plain text. */
export function parseOverride(text: string): [key: string, value: unknown] {
  const [, key, value] = /^(\w+(?:\.\w+)*)=(.*)$/s.exec(text) ?? [];
  if (key === undefined || value === undefined)
    throw new UsageError(`--set is ${JSON.stringify(text)}, but must be KEY=VALUE.`);
  try {
    return [key, JSON5.parse(value)];
  } catch {
    return [key, value];
  }
}

/** A multimodal config keeps the text model's keys in `text_config`, and a key that is there means that one. */
export function intendedKey(config: Readonly<Record<string, unknown>>, key: string): string {
  const inText = isRecord(config.text_config) && Object.hasOwn(config.text_config, key.split(".")[0] as string);
  return inText && key !== "model_type" ? `text_config.${key}` : key;
}

/** Sets a dotted key, and answers whether it was there before. */
export function setKey(config: Record<string, unknown>, key: string, value: unknown): boolean {
  const [name, ...rest] = key.split(".") as [string, ...string[]];
  const existed = Object.hasOwn(config, name);
  const inner = rest.length === 0 ? value : ((existed ? config[name] : undefined) ?? {});
  Object.defineProperty(config, name, { value: inner, enumerable: true, writable: true, configurable: true });
  if (rest.length === 0) return existed;
  if (!isRecord(inner)) throw new Refusal(`--set ${key}: ${name} is not an object in the config.`);
  return setKey(inner, rest.join("."), value);
}

/** Cuts the lists that have an item for each layer, which transformers holds to the number of layers. */
export function cutLayerLists(config: Record<string, unknown>, before: unknown, after: number): void {
  for (const [key, value] of Object.entries(config)) {
    if (isRecord(value)) cutLayerLists(value, before, after);
    else if (Array.isArray(value) && value.length === before && /layer|types|freq|ratios/.test(key))
      config[key] = value.slice(0, after);
  }
}

/** JSON as Python writes it: an `Infinity` survives, and so does a `5.0` of `source`, since transformers checks types. */
export function configText(config: Readonly<Record<string, unknown>>, source: string): string {
  const floatKeys = new Set([...source.matchAll(/"(\w+)"\s*:\s*-?\d+[.eE]/g)].map(([, key]) => key));
  const mark = (key: string, value: unknown): unknown => {
    if (typeof value !== "number") return value;
    if (!Number.isFinite(value)) return `\0${value}`;
    return floatKeys.has(key) && Number.isSafeInteger(value) ? `\0${value}.0` : value;
  };
  return `${JSON.stringify(config, mark, 2).replace(/"\\u0000(-?Infinity|NaN|-?\d+\.0)"/g, "$1")}\n`;
}
