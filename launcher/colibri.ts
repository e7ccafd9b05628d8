// Colibrì's flags and variables that we don't implement. Each is refused by name, unless its value asks for nothing.
import { type Command, Option } from "commander";
import { type Attempt, Refusal } from "./errors.ts";

interface Foreign {
  readonly what: string;
  readonly flags?: readonly string[];
  /** Names, as patterns. */
  readonly variables?: string;
  /** Values that ask for what we do anyway. By default: 0, none and off. */
  readonly harmless?: readonly string[];
  readonly instead?: string;
}

export const HARMLESS = ["0", "none", "off"];

export const FOREIGN: readonly Foreign[] = [
  {
    what: "CUDA or HIP",
    variables: "COLI_CUDA|COLI_GPUS|CUDA_EXPERT_GB|CUDA_DENSE",
    instead: "Use --backend vulkan, with --gpu and --vram.",
  },
  { what: "Metal", variables: "COLI_METAL" },
  { what: "an NPU", flags: ["--xdna"] },
  { what: "choosing Vulkan in its build", variables: "VK", instead: "Use --backend vulkan." },
  { what: "another way of reading experts", variables: "URING|COLI_MMAP", instead: "Use --readers and --direct." },
  { what: "compressing the KV cache", variables: "KV8|KV_TQ" },
  { what: "running past the memory budget", variables: "COLI_RAM_OVERCOMMIT", instead: "Raise --ram." },
  { what: "running without a sized thread pool", variables: "COLI_NO_OMP_TUNE", instead: "Use --threads." },
  { what: "a foreign engine", variables: "COLI_ENGINE" },
  {
    what: "a cluster of TCP workers",
    flags: ["--cluster-workers <LIST>", "--cluster-coordinator <URL>"],
    variables: "CLUSTER_WORKERS",
    instead: "List the machines in a file and pass --hostfile: mpirun then starts the workers.",
  },
  { what: "a placement policy", flags: ["--policy <NAME>"], variables: "COLI_POLICY", harmless: ["quality"] },
  {
    what: "a reasoning effort outside a server",
    flags: ["--effort <LEVEL>"],
    harmless: [],
    instead: "Use --think or --no-think.",
  },
  {
    what: "mixing formats in a conversion",
    flags: ["--xbits <N>", "--group-size <N>"],
    harmless: [],
    instead: "Use --quant.",
  },
  { what: "a head of other than 8 bits", flags: ["--io-bits <N>"], harmless: ["8"] },
  { what: "a context variable for one family", variables: "CTX_MAX|\\w+_MAXT", instead: "Use --ctx or CTX." },
  { what: "a setting for one family", variables: "(K3|V4|V41|DSV4|MIMO)_\\w+" },
];

/** The first asks for what we do anyway, as the plan always applies. Commander reads the second as `--mtp off`. */
export const SATISFIED = ["--auto-tier", "--no-mtp"];

/** Colibrì's, and of no consequence for an answer. Each gets a warning, unless a setting reads it. */
export const UNREAD_VARIABLES = ["COLI_PIN_SLOTS", "COLI_COLOR", "COLI_RAW", "COLI_COMPACT"];

/** Those that are no patterns. */
export const FOREIGN_NAMES = FOREIGN.flatMap(({ variables = "" }) => variables.match(/\bCOLI_\w+/g) ?? []);

function hasVariable({ variables }: Foreign, name: string): boolean {
  return variables !== undefined && new RegExp(`^(${variables})$`).test(name);
}

export function isForeignVariable(name: string): boolean {
  return FOREIGN.some((foreign) => hasVariable(foreign, name));
}

function refuse({ what, harmless = HARMLESS, instead }: Foreign, name: string, value: string): void {
  if (harmless.includes(value.trim().toLowerCase())) return;
  throw new Refusal(
    `${name} is Colibrì's setting for ${what}, which is not implemented. ${instead ?? "Leave it out."}`,
  );
}

export function refuseForeignFlags(command: Command, attempt: Attempt): void {
  for (const foreign of FOREIGN) {
    for (const flag of foreign.flags ?? []) {
      const option = new Option(flag).hideHelp();
      if (command.options.some(({ long }) => long === option.long)) continue;
      command
        .addOption(option)
        .on(`option:${option.name()}`, (value?: string) =>
          attempt(() => refuse(foreign, `--${option.name()}`, value ?? "")),
        );
    }
  }
  for (const flag of SATISFIED) command.addOption(new Option(flag).hideHelp());
}

export function refuseForeignVariables(environment: NodeJS.ProcessEnv, attempt: Attempt): void {
  for (const foreign of FOREIGN) {
    for (const [name, value] of Object.entries(environment)) {
      if (value && hasVariable(foreign, name)) attempt(() => refuse(foreign, `${name}=${value}`, value));
    }
  }
}
