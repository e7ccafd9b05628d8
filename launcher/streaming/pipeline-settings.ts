// How experts are read, guessed and trimmed.
import { Refusal } from "../errors.ts";
import { LAYOUT, LIMITS } from "../limits.ts";
import { ON_OR_OFF, real, type Setting, whole } from "../setting-types.ts";
import { numberInto, onOrOff } from "../settings/engine-readers.ts";
import type { Settings } from "../settings.ts";

const DIRECT = { "options.store.direct": "COLI_DIRECT_ON" };
const BUFFERED = { "options.store.direct": "COLI_DIRECT_OFF" };

export const PIPELINE_SETTINGS = {
  direct: {
    flag: "--direct <on|off>",
    variables: ["DIRECT"],
    help: "read experts past the system's file cache; by default, those that stream",
    ...ON_OR_OFF,
    needs: "stream-experts",
    engine: {
      flags: { "--direct": { sets: DIRECT }, "--buffered": { sets: BUFFERED, help: "read them through it" } },
      variable: onOrOff(DIRECT, BUFFERED),
    },
  },
  pipe: {
    flag: "--pipe <on|off>",
    variables: ["PIPE"],
    help: "read experts while others compute; by default on",
    ...ON_OR_OFF,
    needs: "stream-experts",
    engine: { variable: onOrOff({}, { "options.store.readers": "0" }), order: 1 },
  },
  readers: {
    flag: "--readers <N>",
    variables: ["PIPE_WORKERS"],
    help: `threads that read experts; by default ${LAYOUT.defaultReaders}`,
    ...whole(1, LIMITS.readers),
    needs: "stream-experts",
    onlyStreaming: true,
    engine: { flags: { "--readers N": numberInto("options.store.readers", { min: 0 }) } },
  },
  pilot: {
    flag: "--pilot <on|off>",
    variables: ["PILOT", "PILOT_REAL"],
    help: "guess the next layer's experts and read them early; by default on",
    ...ON_OR_OFF,
    needs: "stream-experts",
    onlyStreaming: true,
    engine: { variable: onOrOff({}, { "options.store.pilot": "0" }), order: 1 },
  },
  pilotK: {
    flag: "--pilot-k <N>",
    variables: ["PILOT_K"],
    help: "experts guessed for each token; by default as many as it is routed to",
    ...whole(1, LIMITS.guesses),
    needs: "stream-experts",
    onlyStreaming: true,
    engine: { flags: { "--pilot N": numberInto("options.store.pilot", { min: 0 }) } },
  },
  topp: {
    flag: "--topp <P>",
    variables: ["TOPP"],
    help: "drop a token's lightest experts, past the share P of their weight; changes the output",
    ...real(0, 1, "a number from 0 to 1, where both keep all. For sampling, use --top-p"),
    needs: "stream-experts",
    neutral: 1,
    engine: { flags: { "--topp P": numberInto("options.store.trim_mass") } },
  },
  topk: {
    flag: "--topk <K>",
    variables: ["TOPK"],
    help: "route a token to at most K experts; changes the output",
    ...whole(0),
    needs: "stream-experts",
    engine: { flags: { "--topk K": numberInto("options.store.trim_count") } },
  },
} as const satisfies Record<string, Setting<unknown>>;

export function checkPipeline({ pipe, readers, pilot, pilotK }: Settings): void {
  if (pipe === false && (readers || pilot || pilotK))
    throw new Refusal(
      "--pipe off (PIPE=0) starts no readers, so --readers, --pilot and --pilot-k can't work. Drop one.",
    );
  if (pilot === false && pilotK)
    throw new Refusal("--pilot-k (PILOT_K) needs look-ahead, but --pilot is off. Drop one.");
}

export function readerCount({ pipe, readers }: Settings): number {
  return pipe === false ? 0 : (readers ?? LAYOUT.defaultReaders);
}

/** For engineFlags, which leaves out the number 0. */
export function pipelineFlags(settings: Settings): Record<string, string | number | boolean | undefined> {
  const { direct, pilot, pilotK, topp, topk } = settings;
  return {
    direct,
    buffered: direct === false,
    readers: `${readerCount(settings)}`,
    pilot: pilot === false ? "0" : pilotK,
    topp,
    topk,
  };
}
