// The fast path against --exact on the same weights, for every family.
//
// Models differ severalfold in how much they amplify a rounding, so each sets its own yardstick: how far its logits
// move, under --exact, when its weights are rounded to int8. Rounding the other factor of each product costs as much.
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { scratchFolder } from "../support/commands.ts";
import { type Flags, host, isasOf, logitsOf, makeModel, randomIds, serve } from "../support/engines.ts";

const scratch = scratchFolder();
/** With fewer, flipped routes can reach the quartile. */
const PROMPTS = 96;
const PROMPT_TOKENS = 5;

/** In yardsticks. */
const MOST_ERROR = {
  /** float16 has four more bits than int8, and only the cache is rounded. */
  stored: 1 / 16,
  /** 1 is expected, and one bit fewer would give 2. */
  int8: 1.5,
  /** Its activations have a scale for 128 columns rather than 32, which makes the steps a fifth larger. */
  int4: 1.8,
};

type Logits = Record<"prefill" | "decode", number[][]>;

function logitsAlong(model: Checkpoint, flags: Flags): Promise<Logits> {
  return serve(model, flags, async (served) => {
    const logits: Logits = { prefill: [], decode: [] };
    for (let seed = 0; seed < PROMPTS; seed++) {
      const ids = randomIds(model, PROMPT_TOKENS + 1, seed);
      logits.prefill.push(logitsOf(await served.answer(ids.slice(0, -1), { maxTokens: 0 })));
      logits.decode.push(logitsOf(await served.answer(ids, { maxTokens: 0 })));
      expect(served.reused).toBe(PROMPT_TOKENS);
    }
    return logits;
  });
}

/** The lower quartile: a rounding flips a route in many of a tiny model's prompts, but a wrong kernel is in all. */
function typicalError(got: number[][], expected: number[][]): number {
  const errors = expected.map(
    (logits, at) => Math.hypot(...logits.map((logit, id) => logit - (got[at]?.[id] as number))) / Math.hypot(...logits),
  );
  return errors.sort((a, b) => a - b)[errors.length >> 2] as number;
}

describe("the fast path stays near the exact one", () => {
  // The instruction sets take turns.
  it.for(families.map((family, turn) => ({ family, turn })))("$family.id", async ({ family, turn }, { skip }) => {
    const [folder] = casesOf(host.oracles, family.id);
    if (!folder || !family.capabilities.includes("quantize")) return skip();
    const model = await makeModel(scratch, folder);
    const isas = await isasOf(family);
    const isa = isas[turn % isas.length] as string;
    const both = async (quant?: string) => ({
      exact: await logitsAlong(model, { isa, quant, exact: true }),
      fast: await logitsAlong(model, { isa, quant }),
    });
    const runs = { stored: await both(), int8: await both("int8"), int4: await both("int4") };
    const yardstick = typicalError(Object.values(runs.int8.exact).flat(), Object.values(runs.stored.exact).flat());
    for (const weights of ["stored", "int8", "int4"] as const) {
      for (const phase of ["prefill", "decode"] as const) {
        const error = typicalError(runs[weights].fast[phase], runs[weights].exact[phase]) / yardstick;
        expect.soft(error, `${phase} with ${weights} weights on ${isa}`).toBeLessThan(MOST_ERROR[weights]);
      }
    }
  });
});
