// What `npm run bench` measures, and the targets that it holds the results to.

export interface Target {
  /** How many times as good as llama.cpp. */
  readonly ratio: number;
  /** The ratio has to be passed, not just reached. */
  readonly strictly?: boolean | undefined;
  /** A share of the machine's limit that will do instead of the ratio. */
  readonly orShare?: number | undefined;
  /** A share of that limit that is needed in any case. */
  readonly leastShare?: number | undefined;
}

export type ModelSource =
  /** Random 4-bit weights for a file in geometries/. With `fitInSteps`, as many layers as fit, in multiples of it. */
  | { readonly geometry: string; readonly fitInSteps?: number }
  /** A Hugging Face id: real weights, our int8 against Q8_0. */
  | { readonly published: string };

export type PhaseName = "prefill" | "decode";

export interface Phase {
  /** Tokens in the context when the timing starts. */
  readonly depth: number;
  readonly tokens: number;
  readonly target: Target;
}

/** Multiply-adds of a prefilled token, and bytes that a decoded one reads. */
export type TokenCosts = Readonly<Record<PhaseName, number>>;

interface Common {
  readonly title: string;
  readonly model: ModelSource;
}

export interface SpeedScenario extends Common, Readonly<Record<PhaseName, Phase>> {
  readonly measure: "speed";
  /** Of the uncut model. By default they come from its plan. */
  readonly costs?: TokenCosts;
  /** Holds both engines to an instruction set: our name for it, and llama.cpp's library. */
  readonly isa?: { readonly ours: string; readonly library: string; readonly arch: string };
}

export interface ProcessScenario extends Common {
  readonly measure: "start" | "memory";
  readonly target: Target;
}

/** At a quarter of its size, with as many layers as the disk takes. The targets are in streaming/checks.ts. */
export interface StreamScenario extends Common {
  readonly measure: "disk" | "mmap";
  readonly model: { readonly geometry: string };
}

/** Through `coli serve`. Its targets are there too. */
export interface ServeScenario extends Common {
  readonly measure: "serve";
  readonly model: { readonly geometry: string };
}

export type Scenario = SpeedScenario | ProcessScenario | StreamScenario | ServeScenario;

const OLMOE = { geometry: "olmoe" };
const OLMOE_COSTS = { prefill: 1.076e9, decode: 0.735e9 };
const AHEAD = { ratio: 1, strictly: true };

function speed(prefill: Target, decode: Target): Pick<SpeedScenario, "measure" | PhaseName> {
  return {
    measure: "speed",
    prefill: { depth: 0, tokens: 512, target: prefill },
    decode: { depth: 512, tokens: 64, target: decode },
  };
}

export const SCENARIOS: Readonly<Record<string, Scenario>> = {
  olmoe: {
    title: "OLMoE-1B-7B",
    model: OLMOE,
    costs: OLMOE_COSTS,
    ...speed({ ratio: 3, orShare: 0.7, leastShare: 0.4 }, { ratio: 1.4, orShare: 0.85, leastShare: 0.7 }),
  },
  long: {
    title: "OLMoE at 4,096 tokens",
    model: OLMOE,
    measure: "speed",
    // Both end just short of the model's limit of 4,096.
    prefill: { depth: 3832, tokens: 256, target: { ratio: 2 } },
    decode: { depth: 4056, tokens: 32, target: { ratio: 1.2 } },
  },
  qwen3: {
    title: "Qwen3-30B-A3B",
    model: { geometry: "qwen3-moe", fitInSteps: 1 },
    ...speed({ ratio: 2 }, { ratio: 1.2 }),
  },
  qwen36: {
    title: "Qwen3.6-35B-A3B",
    model: { geometry: "qwen36", fitInSteps: 4 },
    ...speed({ ratio: 2 }, { ratio: 1.2 }),
  },
  smollm2: {
    title: "SmolLM2-135M at int8",
    model: { published: "HuggingFaceTB/SmolLM2-135M-Instruct" },
    ...speed(AHEAD, AHEAD),
  },
  avx2: {
    title: "OLMoE on AVX2",
    model: OLMOE,
    costs: OLMOE_COSTS,
    isa: { ours: "avx2", library: "ggml-cpu-haswell", arch: "x64" },
    ...speed(AHEAD, AHEAD),
  },
  start: { title: "OLMoE-1B-7B", model: OLMOE, measure: "start", target: { ratio: 2, strictly: true } },
  memory: { title: "OLMoE-1B-7B", model: OLMOE, measure: "memory", target: { ratio: 1 } },
  serve: { title: "OLMoE, served", model: OLMOE, measure: "serve" },
  stream: { title: "OLMoE, streamed", model: OLMOE, measure: "disk" },
  mmap: { title: "OLMoE, streamed", model: OLMOE, measure: "mmap" },
  glm: { title: "GLM-5.2, streamed", model: { geometry: "glm" }, measure: "disk" },
};
