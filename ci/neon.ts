// Cross-builds the engines for 64-bit Arm and runs them under qemu, since the machines that run CI lack NEON.
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { withEngine } from "../launcher/engine/client.ts";
import { Refusal } from "../launcher/errors.ts";
import type { Host } from "../launcher/host.ts";
import { openCheckpoint } from "../launcher/model/checkpoint.ts";
import type { Quant } from "../launcher/model/formats.ts";
import { planModel } from "../launcher/model/plan.ts";
import { log } from "../launcher/output.ts";
import { synthesise } from "../launcher/synth/synth.ts";
import { casesOf, readCase } from "../launcher/verify/cases.ts";
import { verifyCase } from "../launcher/verify/verify.ts";
import { workspaceHost } from "../workspace/host.ts";
import { shell } from "./shell.ts";

/** Relative to the logits. Both sides do the same integer arithmetic; a float's last bit can flip an activation's rounding. */
const INTEGER_TOLERANCE = 0.02;

async function emulatedHost(root: string): Promise<Host> {
  const folder = join(root, "build/arm64");
  const cross = [
    "SYSTEM_NAME=Linux",
    "SYSTEM_PROCESSOR=aarch64",
    "C_COMPILER=aarch64-linux-gnu-gcc",
    "EXE_LINKER_FLAGS=-static",
    "BUILD_TYPE=Release",
  ];
  await shell(
    root,
  )`cmake -S . -B ${folder} ${cross.map((setting) => `-DCMAKE_${setting}`)} -DCOLI_WERROR=ON >/dev/null`;
  await shell(root)`cmake --build ${folder} --parallel ${availableParallelism()} >/dev/null`;
  return {
    ...workspaceHost(root),
    async engine({ binary }) {
      const wrapper = join(folder, binary);
      writeFileSync(wrapper, `#!/bin/sh\nexec qemu-aarch64 -cpu max "$(dirname "$0")/engines/${binary}" "$@"\n`);
      chmodSync(wrapper, 0o755);
      return wrapper;
    },
  };
}

async function logitsOf(host: Host, folder: string, prompt: readonly number[], quant: Quant): Promise<number[]> {
  const checkpoint = openCheckpoint(await host.families(), folder);
  const plan = planModel(checkpoint, { quant }, false);
  return (
    (
      await withEngine(host, checkpoint, plan, { quant }, (engine) =>
        engine.generate({ prompt, maxTokens: 0, logits: true }),
      )
    ).logits ?? []
  );
}

/** Oracle cases run in float32, so the integer kernels are compared with this machine's. */
async function compareIntegerKernels(native: Host, emulated: Host, oracle: string): Promise<void> {
  const out = mkdtempSync(join(tmpdir(), "coli-neon-"));
  try {
    await synthesise(await native.families(), { config: join(oracle, "config.json"), out });
    for (const quant of ["int4", "int8"] as const) {
      const prompt = readCase(oracle).expected.prompt_ids.slice(0, 7);
      const [here, there] = [await logitsOf(native, out, prompt, quant), await logitsOf(emulated, out, prompt, quant)];
      const distance = Math.hypot(...here.map((logit, id) => logit - (there[id] ?? Number.NaN))) / Math.hypot(...here);
      if (!(distance <= INTEGER_TOLERANCE))
        throw new Refusal(`${oracle}: ${quant} logits on NEON are off by ${distance}.`);
      log(`ok    ${quant} on NEON is within ${distance.toExponential(1)} of this machine`);
    }
  } finally {
    rmSync(out, { recursive: true, force: true });
  }
}

export async function checkNeon(root: string): Promise<void> {
  if (process.arch === "arm64") return log("The tests have run the NEON kernels natively.");
  const emulated = await emulatedHost(root);
  const cases = (await emulated.families()).flatMap(({ id }) => casesOf(emulated.oracles, id));
  for (const folder of cases) {
    const { isa, problem } = await verifyCase(emulated, folder, {});
    if (problem || isa !== "neon") throw new Refusal(`${folder}: ${problem ?? `ran on ${isa}`}`);
    log(`ok    ${folder} on NEON`);
  }
  await compareIntegerKernels(workspaceHost(root), emulated, cases[0] as string);
}
