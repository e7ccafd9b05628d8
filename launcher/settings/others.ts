// The rest of the table: flags without a value, variables without a flag, and what only an engine takes.

import { type Command, Option } from "commander";
import { LIMITS } from "../limits.ts";
import { ON_OR_OFF, whole } from "../setting-types.ts";
import { type EngineSetting, numberInto, textInto } from "./engine-readers.ts";

export interface Described {
  readonly flag?: string;
  readonly variables?: readonly string[];
  readonly help: string;
  readonly engine?: EngineSetting;
}

export const SWITCHES = {
  think: { flag: "--think", variables: ["COLI_THINK", "THINK"], help: "ask the chat template for reasoning" },
  noThink: { flag: "--no-think", help: "ask the chat template for no reasoning" },
  ignoreEos: {
    flag: "--ignore-eos",
    help: "don't stop at the eos_token_ids of config.json and generation_config.json",
  },
  exact: {
    flag: "--exact",
    help: "keep activations and state in float32",
    engine: { flags: { "--exact": { sets: { "options.exact": "true" } } } },
  },
  noTuneProfile: { flag: "--no-tune-profile", help: "leave out the settings that `coli tune` saved" },
} as const satisfies Record<string, Described>;

export function withSwitches(command: Command, names: readonly (keyof typeof SWITCHES)[]): Command {
  for (const name of names) {
    const { flag, help, variables }: Described & { flag: string } = SWITCHES[name];
    command.addOption(new Option(flag, variables ? `${help} (${variables.join(", ")})` : help));
  }
  return command;
}

/** Colibrì's variables for the default of --think. */
export function thinkingFromEnvironment(): true | undefined {
  const isOn = (text: string | undefined): boolean => !!text && ON_OR_OFF.schema.safeParse(text).data !== false;
  return SWITCHES.think.variables.some((name) => isOn(process.env[name])) || undefined;
}

export const PLAIN_VARIABLES: readonly Described[] = [
  {
    variables: ["COLI_ISA"],
    help: "avx512 (with VNNI), avx2, i8mm, neon (with dot product) or portable; by default the best",
    engine: { flags: { "--isa NAME": textInto("options.isa") } },
  },
  {
    variables: ["COLI_RUNNER"],
    help: "a command that starts each engine, such as `wine` or `taskset -c 0-3`; split at spaces",
  },
  {
    variables: ["COLI_MPIRUN"],
    help: "the mpirun for --ranks, with any flags of your own; split at spaces",
  },
  {
    variables: ["COLI_CACHE_DIR"],
    help: "keeps what `plan` and `tune` measure; by default `$XDG_CACHE_HOME/coli` or `~/.cache/coli`",
  },
  { variables: ["COLI_DEBUG"], help: "print the stack of an unexpected error" },
  { variables: ["COLI_TARGET"], help: "in a clone, use the engines that zig builds for this target" },
  { variables: ["COLI_SANITIZE"], help: "in a clone, use the engines with ASan and UBSan (1) or with TSan (thread)" },
  { variables: ["COLI_WERROR"], help: "in a clone, treat the C compiler's warnings as errors" },
];

/** Our tests and CI steps set these. */
export const TEST_VARIABLES = ["COLI_TEST_CROSS", "COLI_FUZZ_FILE", "COLI_FUZZ_FOLDER"];

export const ENGINE_ONLY: readonly Described[] = [
  {
    help: "a shard of the tensors that the launcher computed",
    engine: { flags: { "--derived FILE": textInto("options.derived") } },
  },
  {
    help: "takes the counts while the history can't be written",
    engine: { flags: { "--usage-spare FILE": textInto("history.spare") } },
  },
  {
    help: "time between saves of the history within a turn",
    engine: {
      flags: { "--usage-every SECONDS": numberInto("history.interval", { whole: false, min: 1e-300, max: 1e9 }) },
    },
  },
  {
    help: "under mpirun, --cap for one rank, given for each in turn",
    engine: {
      flags: {
        "--rank-cap N": { value: { kind: "ranks", field: "options.ranks.caps", min: 0, max: LIMITS.dimension } },
      },
    },
  },
  {
    help: "under mpirun, --threads for one rank, given for each in turn",
    engine: {
      flags: {
        "--rank-threads N": { value: { kind: "ranks", field: "options.ranks.threads", min: 1, max: LIMITS.threads } },
      },
    },
  },
  {
    help: "under mpirun, the silence after which a rank is given up",
    engine: {
      flags: { "--rank-timeout SECONDS": numberInto("options.ranks.timeout", { whole: false, min: 1, max: 1e6 }) },
    },
  },
  { help: "where a conversion goes", engine: { flags: { "--out FOLDER": textInto("out") } } },
  {
    help: "the size of a conversion's shards",
    engine: { flags: { "--shard-bytes N": numberInto("shard_bytes", whole(1).bounds) } },
  },
];
