// Oracle cases run in float32, so an engine checks the integer kernels behind --quant by itself, on a fixed matrix.
import { askEngine } from "../engine/process.ts";
import { messageOf } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Quant } from "../model/formats.ts";

/** Relative. Both sides multiply the same numbers; only the order of the float32 sums differs. */
const TOLERANCE = 1e-5;
/** Relative. Rounding evenly spread weights to 16 levels costs 1/15, and to 255 levels 1/254. */
const MOST_ROUNDING: Readonly<Record<Quant, number>> = { int4: 0.08, int8: 0.005 };

export interface KernelVerdict {
  readonly quant: Quant;
  readonly passed: boolean;
  readonly isa?: string | undefined;
  readonly distance?: number;
  readonly problem?: string;
}

async function check(executable: string, quant: Quant): Promise<KernelVerdict> {
  const { isa, kernel, rounding } = await askEngine(executable, ["check", "--quant", quant]);
  const distance = Number(kernel);
  const problem = [
    ...(distance <= TOLERANCE ? [] : [`on ${isa}, a product is off by ${kernel}, over the tolerance of ${TOLERANCE}`]),
    ...(Number(rounding) <= MOST_ROUNDING[quant] ? [] : [`on ${isa}, quantising changes a product by ${rounding}`]),
  ].join("; ");
  return { quant, passed: !problem, isa, distance, ...(problem && { problem }) };
}

/** Every engine has the same kernels, so any one will do. */
export async function verifyKernels(host: Host): Promise<KernelVerdict[]> {
  const family = (await host.families()).find(host.isShipped);
  if (!family) return [];
  const executable = await host.engine(family);
  const failed = (quant: Quant, error: unknown): KernelVerdict => ({ quant, passed: false, problem: messageOf(error) });
  const quants = ["int4", "int8"] as const;
  return Promise.all(quants.map((quant) => check(executable, quant).catch((error) => failed(quant, error))));
}
