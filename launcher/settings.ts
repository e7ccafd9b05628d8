// Every setting of a model that loads or generates: its flag, its variables and its values, in one table.
import { type Command, Option } from "commander";
import { z } from "zod";
import { BACKEND_SETTINGS, impliedBackend } from "./backends/settings.ts";
import { CHAT_SETTINGS } from "./chat/settings.ts";
import type { Cluster } from "./cluster/launch.ts";
import { CLUSTER_SETTING_ROWS } from "./cluster/settings.ts";
import { refuseForeignFlags, refuseForeignVariables } from "./colibri.ts";
import { DRAFT_SETTINGS } from "./drafts.ts";
import { type Attempt, Refusal, UsageError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { TOWER_SETTINGS } from "./model/towers.ts";
import { SERVE_SETTING_ROWS } from "./serve-settings.ts";
import { SERVICE_SETTING_ROWS } from "./service-settings.ts";
import { number, ON_OR_OFF, oneOf, type Setting, type ValueType, whole } from "./setting-types.ts";
import { numberInto, onOrOff, textInto } from "./settings/engine-readers.ts";
import { SWITCHES } from "./settings/others.ts";
import { DRIVE_SETTING_NAMES, DRIVE_SETTINGS } from "./streaming/drive-settings.ts";
import { HISTORY_SETTING_NAMES, HISTORY_SETTINGS } from "./streaming/history-settings.ts";
import { checkPipeline, PIPELINE_SETTINGS } from "./streaming/pipeline-settings.ts";

export { SERVICE_SETTINGS } from "./service-settings.ts";
export { oneOf, whole };

export const SETTINGS = {
  model: {
    flag: "--model <M>",
    variables: ["COLI_MODEL"],
    help: "a checkpoint folder or a Hugging Face id",
    expects: "a folder or an id",
    schema: z.string().min(1),
    engine: { flags: { "--model FOLDER": { ...textInto("options.folder"), help: "a checkpoint folder" } } },
  },
  ram: {
    flag: "--ram <GB>",
    variables: ["RAM_GB"],
    help: "memory for launcher and engine together, in 10⁹ bytes; 0 or unset is 88% of what is available",
    expects: "a number of GB, such as 8 or 0.5",
    schema: number.pipe(z.number().min(0)),
  },
  ctx: {
    flag: "--ctx <N>",
    variables: ["CTX"],
    help: "context in tokens; the family has a default",
    ...whole(1),
    engine: { flags: { "--ctx N": numberInto("options.context", { max: LIMITS.context }) } },
  },
  threads: {
    flag: "--threads <N>",
    variables: ["OMP_NUM_THREADS"],
    help: "threads that compute; by default, the physical performance cores",
    ...whole(1, LIMITS.threads),
    engine: { flags: { "--threads N": numberInto("options.threads") } },
  },
  cap: {
    flag: "--cap <SLOTS>",
    variables: ["CAP"],
    help: "experts cached for each layer; 0 or unset is as many as --ram holds",
    ...whole(0),
    needs: "stream-experts",
    isLimit: true,
    engine: { flags: { "--cap N": numberInto("options.store.cap") } },
  },
  chunk: {
    flag: "--chunk <TOKENS>",
    help: "tokens in one forward pass; by default 512, less if memory is short",
    ...whole(1, LIMITS.chunk),
    engine: { flags: { "--chunk N": numberInto("options.chunk") } },
  },
  quant: {
    flag: "--quant <FORMAT>",
    help: "quantise the weights; by default they run as stored",
    ...oneOf("int4", "int8"),
    needs: "quantize",
    engine: {
      flags: {
        "--quant int4|int8": {
          words: { int4: { "options.quant": "COLI_QUANT_INT4" }, int8: { "options.quant": "COLI_QUANT_INT8" } },
        },
      },
    },
  },
  ...PIPELINE_SETTINGS,
  ...DRIVE_SETTINGS,
  ...HISTORY_SETTINGS,
  ...SERVICE_SETTING_ROWS,
  ...SERVE_SETTING_ROWS,
  numa: {
    flag: "--numa <on|off>",
    variables: ["COLI_NUMA"],
    help: "interleave the engine's memory over the NUMA nodes; by default off",
    ...ON_OR_OFF,
    engine: { flags: { "--numa": { sets: { numa: "true" } } }, variable: onOrOff({ numa: "true" }, {}) },
  },
  ...DRAFT_SETTINGS,
  ...TOWER_SETTINGS,
  ...BACKEND_SETTINGS,
  ...CLUSTER_SETTING_ROWS,
  maxTokens: {
    flag: "--max-tokens <N>",
    alias: "--ngen <N>",
    variables: ["NGEN"],
    help: "at most this many new tokens; by default 1024",
    ...whole(0),
  },
  temp: {
    flag: "--temp <T>",
    variables: ["COLI_TEMP"],
    help: "temperature; by default 0, which is greedy, or 1 with --top-k or --top-p",
    expects: "a number from 0 to 1000000",
    schema: number.pipe(z.number().min(0).max(1e6)),
  },
  topK: { flag: "--top-k <K>", help: "sample from the K likeliest tokens; 0 is all", ...whole(0) },
  topP: {
    flag: "--top-p <P>",
    variables: ["NUCLEUS"],
    help: "sample from the likeliest tokens that add up to P",
    expects: "a number above 0, at most 1",
    schema: number.pipe(z.number().min(1e-300).max(1)),
  },
  seed: { flag: "--seed <N>", variables: ["SEED"], help: "makes sampling repeat", ...whole(0) },
  ...CHAT_SETTINGS,
} as const satisfies Record<string, Setting<unknown>>;

export type SettingName = keyof typeof SETTINGS;
export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];
export type Settings = { readonly [Name in SettingName]?: z.output<(typeof SETTINGS)[Name]["schema"]> } & {
  readonly exact?: boolean;
  readonly tuneProfile?: boolean;
  /** The engine serves a user, so it reads and keeps a usage history. */
  readonly learns?: boolean;
  /** The flag or variable that each of the user's settings came from. */
  readonly given?: Readonly<Record<string, string | undefined>>;
  /** The plan is for a gateway, with sessions and snapshots. */
  readonly serves?: boolean | undefined;
  /** The ranks that --ranks and --hostfile have found. */
  readonly cluster?: Cluster;
};

export const LOAD_SETTINGS = [
  "ram",
  "ctx",
  "threads",
  "cap",
  "chunk",
  "quant",
  "direct",
  "pipe",
  "readers",
  "pilot",
  "pilotK",
  "topp",
  "topk",
  ...DRIVE_SETTING_NAMES,
  ...HISTORY_SETTING_NAMES,
  "numa",
  "draft",
  "draftCorpus",
  "mtp",
  "imageTokens",
  "audioTokens",
  "backend",
  "vram",
  "gpu",
] as const;
export const SAMPLING_SETTINGS = ["maxTokens", "temp", "topK", "topP", "seed"] as const;

function parse<Value>({ schema, expects }: ValueType<Value>, source: string, text: string): Value {
  const result = schema.safeParse(text);
  if (result.success) return result.data;
  throw new (source.startsWith("--") ? UsageError : Refusal)(
    `${source} is ${JSON.stringify(text)}, but must be ${expects}.`,
  );
}

/** An option whose value is checked like a setting's. */
export function typedOption<Value>(flag: string, help: string, type: ValueType<Value>): Option {
  const option = new Option(flag, help);
  if (type.choices) option.choices(type.choices);
  return option.argParser((text) => parse(type, flag.split(" ")[0] as string, text));
}

/** OpenMP's variable may list a count for each level of nesting, and we have one level. */
export const FIRST_OF_LIST = "OMP_NUM_THREADS";

/** The first of the setting's variables that is set. */
export function readVariable(name: SettingName): { variable: string; value: unknown } | undefined {
  const setting: Setting<unknown> = SETTINGS[name];
  const variable = setting.variables?.find((variable) => process.env[variable]);
  if (!variable) return undefined;
  const text = process.env[variable] as string;
  return {
    variable,
    value: parse(setting.ofVariables ?? setting, variable, variable === FIRST_OF_LIST ? text.replace(/,.*/, "") : text),
  };
}

/**
 * Adds these settings to a command. Its action finds them in its options, with flags ahead of variables. Each check
 * runs through `attempt`, so that `coli doctor` can go on after one that fails.
 */
export function withSettings(
  command: Command,
  names: readonly SettingName[],
  attempt: Attempt = (check) => check(),
): Command {
  const aliases = new Map<SettingName, string>();
  for (const name of names) {
    const setting: Setting<unknown> = SETTINGS[name];
    const optionOf = (flag: string, help: string): Option =>
      typedOption(flag, help, setting).argParser((text) =>
        attempt(() => parse(setting, flag.split(" ")[0] as string, text)),
      );
    command.addOption(
      optionOf(setting.flag, setting.help + (setting.variables ? ` (${setting.variables.join(", ")})` : "")),
    );
    if (!setting.alias) continue;
    const alias = optionOf(setting.alias, "").hideHelp().conflicts(name);
    command.addOption(alias);
    aliases.set(name, alias.attributeName());
  }
  const { flag, help } = SWITCHES.noTuneProfile;
  command.addOption(new Option(flag, help).hideHelp(!names.includes("ram")));
  refuseForeignFlags(command, attempt);
  return command.hook("preAction", () => {
    if (names.includes("ram")) refuseForeignVariables(process.env, attempt);
    const given: Partial<Record<SettingName, string>> = {};
    for (const name of names) {
      const flagged = command.getOptionValue(name) ?? command.getOptionValue(aliases.get(name) ?? name);
      const read = flagged === undefined ? attempt(() => readVariable(name)) : undefined;
      // Commander stores "" for a flag whose parser answered nothing.
      const value =
        flagged === "" && !SETTINGS[name].schema.safeParse("").success ? undefined : (flagged ?? read?.value);
      command.setOptionValue(name, value);
      if (value === undefined) continue;
      given[name] = read?.variable ?? (SETTINGS[name].flag.split(" ")[0] as string);
    }
    command.setOptionValue("given", given);
    command.setOptionValue(
      "backend",
      attempt(() => impliedBackend(command.opts<Settings>())),
    );
    attempt(() => checkPipeline(command.opts<Settings>()));
  });
}
