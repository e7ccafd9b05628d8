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

/** JSON as Python writes it, so that an `Infinity` in the source config survives. */
export function configText(config: Readonly<Record<string, unknown>>): string {
  const marked = JSON.stringify(
    config,
    (_, value) => (typeof value === "number" && !Number.isFinite(value) ? `\0${value}` : value),
    2,
  );
  return `${marked.replace(/"\\u0000(-?Infinity|NaN)"/g, "$1")}\n`;
}
