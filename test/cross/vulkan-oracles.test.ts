// Every family's oracle cases on Vulkan, with all, some and none of its experts resident.
import { relative } from "node:path";
import { describe, expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { casesOf } from "../../launcher/verify/cases.ts";
import { verifyCase } from "../../launcher/verify/verify.ts";
import { scratchFolder } from "../support/commands.ts";
import { host, makeModel } from "../support/engines.ts";
import { vramOf, vulkanEnvironment } from "../support/vulkan.ts";

const scratch = scratchFolder();
Object.assign(process.env, vulkanEnvironment({ vram: 2e9 }));

/** Answers how often an expert was found on the GPU. */
async function verify(folder: string, bytes?: number): Promise<number> {
  const vram = bytes === undefined ? {} : { vram: (bytes + 1) / 1e9 };
  const verdict = await verifyCase(host, folder, { backend: "vulkan", threads: 1, ...vram });
  expect(verdict.problem).toBeUndefined();
  expect(verdict).toMatchObject({ passed: true, backend: "vulkan" });
  return verdict.gpu_expert_hits as number;
}

describe.concurrent.each(families)("$id", ({ id }) => {
  const cases = casesOf(host.oracles, id);
  const plain = cases.find((folder) => folder.endsWith("plain")) ?? (cases[0] as string);

  it("passes with all, some and none of its experts resident", async () => {
    const { dense, experts } = vramOf(await makeModel(scratch, plain));
    const all = await verify(plain);
    expect(await verify(plain, dense)).toBe(0);
    if (experts === 0) return;
    const some = await verify(plain, dense + experts / 2);
    expect(some).toBeGreaterThan(0);
    expect(some).toBeLessThan(all);
  });

  // The other cases differ only in what the CPU does. Towers stay there too, so one family's files stand for all.
  const others = cases.filter(
    (folder) => folder !== plain && /odd-sizes|biases|qwen36/.test(relative(host.oracles, folder)),
  );
  it.for(others)("passes %s with some", async (folder) => {
    const { dense, experts } = vramOf(await makeModel(scratch, folder));
    expect((await verify(folder, dense + experts / 2)) > 0).toBe(experts > 0);
  });
});
