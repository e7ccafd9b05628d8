// The settings of the usage history, and of the pins that follow from it.
import { z } from "zod";
import { number, ON_OR_OFF, type Setting, whole } from "../setting-types.ts";

const OFF = /^(0|off|none)$/i;
const file = z.string().min(1);
/** The words for nothing become false. A file of such a name is given as ./off. */
const fileOrOff = file.transform((text) => (OFF.test(text.trim()) ? false : text));

export const HISTORY_SETTINGS = {
  usage: {
    flag: "--usage <FILE>",
    variables: ["COLI_USAGE"],
    help: "the history of how often each expert is used, or off; by default .coli_usage in the model's folder",
    expects: "a file, or off",
    schema: fileOrOff,
  },
  usageSave: {
    flag: "--usage-save <on|off>",
    variables: ["USAGE_SAVE"],
    help: "off reads the history and leaves it as it is; by default on",
    ...ON_OR_OFF,
  },
  usageDecay: {
    flag: "--usage-decay <D>",
    variables: ["COLI_USAGE_DECAY"],
    help: "multiply the history's counts by D after each turn; by default 1",
    expects: "a number above 0, at most 1",
    schema: number.pipe(z.number().min(1e-300).max(1)),
  },
  exportUsage: {
    flag: "--export-usage <FILE>",
    variables: ["STATS"],
    help: "write the history and this run's counts there, even with --usage-save off",
    expects: "a file",
    schema: fileOrOff,
  },
  pin: {
    flag: "--pin <FILE|auto>",
    variables: ["PIN"],
    help: "keep the most used experts of this history in memory; auto is the model's own, or else its stats.txt",
    expects: "a file, or auto",
    schema: fileOrOff,
  },
  pinGb: {
    flag: "--pin-gb <GB|all>",
    variables: ["PIN_GB"],
    help: "how much of the expert cache pins may take, in 10⁹ bytes; by default a quarter",
    expects: "a number of GB, or all",
    schema: z.union([z.string().trim().toLowerCase().pipe(z.literal("all")), number.pipe(z.number().min(0))]),
  },
  autopin: {
    flag: "--autopin <on|off>",
    variables: ["AUTOPIN"],
    help: "pin without --pin, once the history has 5000 routes; by default on",
    ...ON_OR_OFF,
  },
  repin: {
    flag: "--repin <TOKENS>",
    variables: ["REPIN"],
    help: "choose the pins again after so many new tokens; 0 or unset is never",
    ...whole(0),
  },
} as const satisfies Record<string, Setting<unknown>>;

export type HistorySetting = keyof typeof HISTORY_SETTINGS;
export const HISTORY_SETTING_NAMES = Object.keys(HISTORY_SETTINGS) as HistorySetting[];
