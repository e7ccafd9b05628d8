// The settings that choose a back end, its devices and their memory.
import { z } from "zod";
import { Refusal } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { number, ON_OR_OFF, oneOf, type Setting, whole } from "../setting-types.ts";
import { numberInto, onOrOff } from "../settings/engine-readers.ts";
import type { Settings } from "../settings.ts";
import { BACKENDS, type Backend } from "./table.ts";

const choose = (name: Backend) => ({ "options.backend": `COLI_BACKEND_${name.toUpperCase()}` });

const DEVICE_LIST = z
  .string()
  .transform((text) => text.split(/[;,]/))
  .pipe(z.array(whole(0, 255).schema).max(LIMITS.gpus))
  .refine((devices) => new Set(devices).size === devices.length);

export const BACKEND_SETTINGS = {
  backend: {
    flag: "--backend <NAME>",
    variables: ["COLI_VULKAN"],
    help: "what computes: cpu or vulkan; by default cpu, or vulkan with --gpu, --vram or COLI_VULKAN=1. cuda, hip and metal are refused",
    ...oneOf("cpu", "vulkan"),
    // The capability table refuses the others, with its reason.
    schema: oneOf(...BACKENDS).schema,
    ofVariables: {
      expects: ON_OR_OFF.expects,
      schema: ON_OR_OFF.schema.transform((on): Backend => (on ? "vulkan" : "cpu")),
    },
    engine: {
      flags: { "--backend NAME": { words: Object.fromEntries(BACKENDS.map((name) => [name, choose(name)])) } },
      variable: onOrOff(choose("vulkan"), choose("cpu")),
    },
  },
  vram: {
    flag: "--vram <GB>",
    help: "memory on all GPUs together, in 10⁹ bytes; 0 or unset is what is free, less a reserve",
    expects: "a number of GB, such as 8 or 0.5",
    schema: number.pipe(z.number().min(0).max(1e6)),
    engine: {
      flags: {
        "--vram-bytes N": { ...numberInto("options.gpu.bytes", whole(1).bounds), help: "memory to use on each GPU" },
      },
    },
  },
  gpu: {
    flag: "--gpu <LIST>",
    variables: ["COLI_VK_DEV"],
    help: "the GPUs to use, such as 0,1; `coli doctor` lists them. auto or unset is the best one, and none is the CPU",
    expects: `auto, none, or at most ${LIMITS.gpus} different numbers such as 0,1`,
    schema: z.union([oneOf("auto", "none").schema, DEVICE_LIST]),
    engine: { flags: { "--gpu LIST": { value: { kind: "devices", field: "options.gpu" } } } },
  },
} as const satisfies Record<string, Setting<unknown>>;

/** The flags --gpu and --vram choose Vulkan by themselves, and like all flags they come before a variable. */
export function impliedBackend({ backend, gpu, vram, given }: Settings): Backend | undefined {
  const byGpu = given?.gpu === "--gpu" ? (gpu === "none" ? "cpu" : "vulkan") : undefined;
  if (byGpu === "cpu" && vram) throw new Refusal("--vram needs a GPU, but --gpu is none. Drop one.");
  const implied = vram ? "vulkan" : byGpu;
  if (given?.backend !== "--backend") return implied ?? backend;
  if (implied && (implied === "cpu") !== (backend === "cpu"))
    throw new Refusal(`--backend ${backend} contradicts ${vram ? "--vram" : `--gpu ${gpu}`}. Drop one.`);
  return backend;
}
