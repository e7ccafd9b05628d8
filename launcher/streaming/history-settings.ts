// The settings of the usage history, and of the pins that follow from it.
import { z } from "zod";
import { number, ON_OR_OFF, real, type Setting, whole } from "../setting-types.ts";
import { type EngineReader, NOTHING_WORDS, numberInto, onOrOff, textInto } from "../settings/engine-readers.ts";

const OFF = new RegExp(`^(${NOTHING_WORDS})$`, "i");
const file = z.string().min(1);
/** The words for nothing become false. A file of such a name is given as ./off. */
const fileOrOff = file.transform((text) => (OFF.test(text.trim()) ? false : text));

function fileOrOffInto(field: string): EngineReader {
  return { words: { [NOTHING_WORDS]: {} }, ...textInto(field) };
}

const NEVER = { "history.pinning": "COLI_PIN_NEVER" };
const WHEN_KNOWN = { "history.pinning": "COLI_PIN_WHEN_KNOWN" };
const ALWAYS = { "history.pinning": "COLI_PIN_ALWAYS" };

export const HISTORY_SETTINGS = {
  usage: {
    flag: "--usage <FILE>",
    variables: ["COLI_USAGE"],
    help: "the history of how often each expert is used, or off; by default .coli_usage in the model's folder",
    expects: "a file, or off",
    schema: fileOrOff,
    needs: "stream-experts",
    engine: { flags: { "--usage FILE": fileOrOffInto("history.path") } },
  },
  usageSave: {
    flag: "--usage-save <on|off>",
    variables: ["USAGE_SAVE"],
    help: "off reads the history and leaves it as it is; by default on",
    ...ON_OR_OFF,
    needs: "stream-experts",
    engine: {
      flags: { "--usage-save on|off": onOrOff({ "history.read_only": "false" }, { "history.read_only": "true" }) },
    },
  },
  usageDecay: {
    flag: "--usage-decay <D>",
    variables: ["COLI_USAGE_DECAY"],
    help: "multiply the history's counts by D after each turn; by default 1",
    ...real(1e-300, 1, "a number above 0, at most 1"),
    needs: "stream-experts",
    neutral: 1,
    engine: { flags: { "--usage-decay D": numberInto("history.decay") } },
  },
  exportUsage: {
    flag: "--export-usage <FILE>",
    variables: ["STATS"],
    help: "write the history and this run's counts there, even with --usage-save off",
    expects: "a file",
    schema: fileOrOff,
    needs: "stream-experts",
    engine: { flags: { "--export-usage FILE": fileOrOffInto("history.export_path") } },
  },
  pin: {
    flag: "--pin <FILE|auto>",
    variables: ["PIN"],
    help: "keep the most used experts of this history in memory; auto is the model's own, or else its stats.txt",
    expects: "a file, or auto",
    schema: fileOrOff,
    needs: "stream-experts",
    engine: {
      flags: {
        "--pin known|always": {
          words: { known: WHEN_KNOWN, always: ALWAYS },
          help: "pin the most used experts, once the history knows enough or at once",
        },
        "--pin-from FILE": { ...textInto("history.pin_path"), help: "the counts to pin by, instead of the history's" },
      },
      variable: { words: { [NOTHING_WORDS]: {}, auto: ALWAYS }, ...textInto("history.pin_path"), sets: ALWAYS },
    },
  },
  pinGb: {
    flag: "--pin-gb <GB|all>",
    variables: ["PIN_GB"],
    help: "how much of the expert cache pins may take, in 10⁹ bytes; by default a quarter",
    expects: "a number of GB, or all",
    schema: z.union([z.string().trim().toLowerCase().pipe(z.literal("all")), number.pipe(z.number().min(0))]),
    needs: "stream-experts",
    engine: {
      flags: {
        "--pin-bytes N": {
          ...numberInto("history.pin_bytes", whole(1).bounds),
          help: "how much of the expert cache pins may take",
        },
      },
      variable: {
        words: { 0: NEVER, all: { ...ALWAYS, "history.pin_bytes": "COLI_SIZE_MAX" } },
        value: { kind: "gigabytes", field: "history.pin_bytes" },
        sets: ALWAYS,
      },
    },
  },
  autopin: {
    flag: "--autopin <on|off>",
    variables: ["AUTOPIN"],
    help: "pin without --pin, once the history has 5000 routes; by default on",
    ...ON_OR_OFF,
    needs: "stream-experts",
    engine: { variable: onOrOff(WHEN_KNOWN, NEVER), order: -1 },
  },
  repin: {
    flag: "--repin <TOKENS>",
    variables: ["REPIN"],
    help: "choose the pins again after so many new tokens; 0 or unset is never",
    ...whole(0),
    needs: "stream-experts",
    engine: { flags: { "--repin TOKENS": numberInto("history.repin") } },
  },
} as const satisfies Record<string, Setting<unknown>>;

export type HistorySetting = keyof typeof HISTORY_SETTINGS;
export const HISTORY_SETTING_NAMES = Object.keys(HISTORY_SETTINGS) as HistorySetting[];
