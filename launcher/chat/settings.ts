import { oneOf, type Setting } from "../setting-types.ts";

export const CHAT_SETTINGS = {
  stats: {
    flag: "--stats [MODE]",
    variables: ["COLI_CHAT_STATS"],
    help: "the line of speeds after each answer of `coli chat`; by default full",
    ...oneOf("full", "compact", "off"),
  },
} as const satisfies Record<string, Setting<unknown>>;
