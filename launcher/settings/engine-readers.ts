// How an engine reads a setting: plain data, from which generated/native/coli_settings.h is made.

/** C constants, by their field in ColiArguments (native/runtime/settings/arguments.h). */
export type Assignments = Readonly<Record<string, string>>;

export interface Bounds {
  readonly whole: boolean;
  readonly min: number;
  readonly max: number;
}

export type EngineValue =
  /** Within the setting's own bounds, but for those given here. */
  | ({ readonly kind: "number"; readonly field: string } & Partial<Bounds>)
  | { readonly kind: "text" | "gigabytes" | "devices"; readonly field: string }
  /** Each flag gives the next rank its number. */
  | { readonly kind: "ranks"; readonly field: string; readonly min: number; readonly max: number }
  /** A flag adds one item, and a variable a list of them. */
  | { readonly kind: "folders" | "weights"; readonly field: string; readonly count: string };

/** With neither `words` nor `value`, it is a flag that takes no value. */
export interface EngineReader {
  /** By "a|b", in any case. They are tried first. */
  readonly words?: Readonly<Record<string, Assignments>>;
  readonly value?: EngineValue;
  /** Set unless one of the words was given. */
  readonly sets?: Assignments;
  /** Where the setting's own doesn't describe the engine's flag. */
  readonly help?: string;
}

export interface EngineSetting {
  /** By their spelling in the engine's usage, such as "--ctx N". */
  readonly flags?: Readonly<Record<string, EngineReader>>;
  /** Of the setting's variables. By default they are read as its first flag is. */
  readonly variable?: EngineReader;
  /** Variables are read in rising order, from -1 to 1, so that a switch which is off beats a number. */
  readonly order?: -1 | 1;
}

export const NOTHING_WORDS = "off|0|none";

export function numberInto(field: string, bounds: Partial<Bounds> = {}): EngineReader {
  return { value: { kind: "number", field, ...bounds } };
}

export function textInto(field: string): EngineReader {
  return { value: { kind: "text", field } };
}

/** The words of ON_OR_OFF. */
export function onOrOff(on: Assignments, off: Assignments): EngineReader {
  return { words: { "on|1|yes|true|y|enabled": on, "off|0|no|false|none": off } };
}
