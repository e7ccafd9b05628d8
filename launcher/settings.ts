// Every setting of a model that loads or generates: its flag, its variables and its values, in one table.
import { type Command, Option } from "commander";
import { z } from "zod";
import { refuseForeignFlags, refuseForeignVariables } from "./colibri.ts";
import { Refusal, UsageError } from "./errors.ts";
import { LIMITS } from "./limits.ts";
import { number, ON_OR_OFF, oneOf, type Setting, type ValueType, whole } from "./setting-types.ts";
import { DRIVE_SETTING_NAMES, DRIVE_SETTINGS } from "./streaming/drive-settings.ts";
import { HISTORY_SETTING_NAMES, HISTORY_SETTINGS } from "./streaming/history-settings.ts";
import { checkPipeline, PIPELINE_SETTINGS } from "./streaming/pipeline-settings.ts";

export { oneOf, whole };

export const SETTINGS = {
  model: {
    flag: "--model <M>",
    variables: ["COLI_MODEL"],
    help: "a checkpoint folder or a Hugging Face id",
    expects: "a folder or an id",
    schema: z.string().min(1),
  },
  ram: {
    flag: "--ram <GB>",
    variables: ["RAM_GB"],
    help: "memory for launcher and engine together, in 10⁹ bytes; 0 or unset is 88% of what is available",
    expects: "a number of GB, such as 8 or 0.5",
    schema: number.pipe(z.number().min(0)),
  },
  ctx: { flag: "--ctx <N>", variables: ["CTX"], help: "context in tokens; the family has a default", ...whole(1) },
  threads: {
    flag: "--threads <N>",
    variables: ["OMP_NUM_THREADS"],
    help: "by default, the physical performance cores",
    ...whole(1, LIMITS.threads),
  },
  cap: {
    flag: "--cap <SLOTS>",
    variables: ["CAP"],
    help: "experts cached for each layer; 0 or unset is as many as --ram holds",
    ...whole(0),
  },
  chunk: {
    flag: "--chunk <TOKENS>",
    help: "tokens in one forward pass; by default 512, less if memory is short",
    ...whole(1, LIMITS.chunk),
  },
  quant: {
    flag: "--quant <FORMAT>",
    help: "quantise the weights; by default they run as stored",
    ...oneOf("int4", "int8"),
  },
  ...PIPELINE_SETTINGS,
  ...DRIVE_SETTINGS,
  ...HISTORY_SETTINGS,
  numa: {
    flag: "--numa <on|off>",
    variables: ["COLI_NUMA"],
    help: "interleave the engine's memory over the NUMA nodes; by default off",
    ...ON_OR_OFF,
  },
  draft: { flag: "--draft <N>", variables: ["DRAFT"], help: "draft tokens; only 0 is implemented", ...whole(0) },
  backend: {
    flag: "--backend <NAME>",
    help: "only cpu is implemented",
    expects: "a name",
    schema: z.string().trim().toLowerCase(),
  },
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
} as const satisfies Record<string, Setting<unknown>>;

export type SettingName = keyof typeof SETTINGS;
export type Settings = { readonly [Name in SettingName]?: z.output<(typeof SETTINGS)[Name]["schema"]> } & {
  readonly exact?: boolean;
  readonly tuneProfile?: boolean;
  /** The engine serves a user, so it reads and keeps a usage history. */
  readonly learns?: boolean;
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
  "backend",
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
function variableValue(name: string): string {
  const value = process.env[name] ?? "";
  return name === "OMP_NUM_THREADS" ? value.replace(/,.*/, "") : value;
}

/** Adds these settings to a command. Its action finds them in its options, with flags ahead of variables. */
export function withSettings(command: Command, names: readonly SettingName[]): Command {
  const aliases = new Map<SettingName, string>();
  for (const name of names) {
    const setting: Setting<unknown> = SETTINGS[name];
    command.addOption(
      typedOption(
        setting.flag,
        setting.help + (setting.variables ? ` (${setting.variables.join(", ")})` : ""),
        setting,
      ),
    );
    if (!setting.alias) continue;
    const alias = typedOption(setting.alias, "", setting).hideHelp().conflicts(name);
    command.addOption(alias);
    aliases.set(name, alias.attributeName());
  }
  command.addOption(
    new Option("--no-tune-profile", "leave out the settings that `coli tune` saved").hideHelp(!names.includes("ram")),
  );
  refuseForeignFlags(command);
  return command.hook("preAction", () => {
    if (names.includes("ram")) refuseForeignVariables(process.env);
    for (const name of names) {
      const setting: Setting<unknown> = SETTINGS[name];
      const variable = setting.variables?.find((variable) => process.env[variable]);
      const given = command.getOptionValue(name) ?? command.getOptionValue(aliases.get(name) ?? name);
      command.setOptionValue(name, given ?? (variable && parse(setting, variable, variableValue(variable))));
    }
    refuseUnimplemented(command.opts<Settings>());
    checkPipeline(command.opts<Settings>());
  });
}

function refuseUnimplemented({ draft, backend }: Settings): void {
  if (draft)
    throw new Refusal(`--draft ${draft} (DRAFT): speculative decoding is not implemented. Leave it out, or pass 0.`);
  if (backend !== undefined && backend !== "cpu") {
    throw new Refusal(
      `--backend ${backend} is not implemented: these engines run on the CPU. Leave it out, or pass cpu.`,
    );
  }
}
