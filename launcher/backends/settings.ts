// The settings that choose a back end, its devices and their memory.
import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { number, oneOf, type Setting, whole } from "../setting-types.ts";
import { numberInto } from "../settings/engine-readers.ts";
import { BACKENDS } from "./table.ts";

export const BACKEND_SETTINGS = {
  backend: {
    flag: "--backend <NAME>",
    help: "what computes",
    ...oneOf("cpu", "vulkan", "cuda", "hip", "metal"),
    neutral: "cpu",
    unimplemented: { reason: "back ends other than the CPU are not implemented" },
    engine: {
      flags: {
        "--backend NAME": {
          words: Object.fromEntries(
            BACKENDS.map((name) => [name, { "options.backend": `COLI_BACKEND_${name.toUpperCase()}` }]),
          ),
        },
      },
    },
  },
  vram: {
    flag: "--vram <GB>",
    help: "memory of all GPUs together, in 10⁹ bytes; 0 or unset is what is free, less a reserve",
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
    help: "the GPUs to use, such as 0,1; `coli doctor` lists them, and auto or unset is the best one",
    expects: `auto, none, or at most ${LIMITS.gpus} different numbers such as 0,1`,
    schema: z.string(),
    engine: { flags: { "--gpu LIST": { value: { kind: "devices", field: "options.gpu" } } } },
  },
} as const satisfies Record<string, Setting<unknown>>;
