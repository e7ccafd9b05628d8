// Config keys that nothing reads, but that look as if they would change the arithmetic.
import { USUAL_KEYS } from "../language/usual-keys.ts";
import type { Field } from "./code.ts";
import { KEY, type Keys } from "./keys.ts";
import { kindLists, kindsField } from "./layer-rules.ts";

/** Other sizes differ in these, and the tensors' shapes would show any that mattered. */
const SIZE = /size|dim|heads|layers|rank|length|embeddings|experts|channels|width|pattern|(^|_)(n|num)_/;
/** Whatever else their names say. */
const ARITHMETIC = /chunk|clip|cap|scal|multipl|limit|group(?!s$)|(sliding|local)_window(_size)?$/;
/** No tensor shows these, so one that equals a size does so by chance. */
const NO_SIZE = /interval|freq|step|every|period|offset|theta|base/;
const VALUE = /^[\w.+-]+$/;
const SAME = [["silu", "swish"]];

export interface Pins {
  readonly values: Readonly<Record<string, unknown>>;
  /** Lists of one name for each layer, which refuse any other name. */
  readonly guards: readonly Field[];
  /** Those that a descriptor has no way to pin. */
  readonly loose: readonly string[];
  /** Usual keys that must stay free: they are switched off, or this config has a value that can't be pinned. */
  readonly free: readonly string[];
}

export function pinsOf(keys: Keys, layers: number, fields: readonly Field[]): Pins {
  const read = new Set(fields.flatMap((field) => field.keys));
  const isOff = (key: string): boolean =>
    /window/.test(key) && keys.where((value) => value === false).some((flag) => /window/.test(flag) && flag !== key);
  const matters = (key: string): boolean => {
    const value = keys.get(key);
    if (typeof value === "boolean" || typeof value === "string") return true;
    // A size under a second, unknown name.
    const isTwin = Number.isInteger(value) && Number(value) > 2 && [...read].some((each) => keys.get(each) === value);
    const isSize = SIZE.test(key) || (isTwin && !NO_SIZE.test(key));
    return !isOff(key) && (ARITHMETIC.test(key) || USUAL_KEYS.has(key) || !isSize);
  };
  const unread = keys.where(() => true).filter((key) => !read.has(key));
  const lists = kindLists(keys, layers).filter((key) => !read.has(key));
  const canPin = (key: string): boolean => {
    const value = keys.get(key);
    // The engine and the launcher spell very small and very long numbers differently.
    if (typeof value === "number") return /^-?(?!0\.0000)[\d.]{1,15}$|^[\d.]{1,15}e-\d\d$/.test(String(value));
    return value === null || (!Array.isArray(value) && VALUE.test(String(value)));
  };
  const mattering = unread.filter((key) => !lists.includes(key) && matters(key));
  const values = mattering.filter(canPin).map((key) => {
    const value = keys.get(key);
    return [key, SAME.find((names) => names.includes(value as string)) ?? value];
  });
  const isFree = (key: string): boolean =>
    !read.has(key) && !values.some(([each]) => each === key) && keys.values.has(key);
  return {
    free: [...USUAL_KEYS.keys()].filter(isFree),
    values: Object.fromEntries(values),
    guards: lists.map((key) => kindsField(keys, key)),
    loose: [...mattering.filter((key) => !canPin(key)), ...[...keys.values.keys()].filter((key) => !KEY.test(key))],
  };
}
