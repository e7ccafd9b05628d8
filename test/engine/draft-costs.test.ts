// When drafts are made. A row costs a small share of a pass in memory, and nearly a whole one where its experts are read.
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { execute, scratchFolder } from "../support/commands.ts";

const program = join(scratchFolder(), "draft-costs");
const [IN_MEMORY, FROM_DISK] = [0.1, 0.9];

async function times(...stretches: [rowCost: number, percentRight: number, headCost?: number][]): Promise<number[]> {
  const costs = stretches.flatMap(([rowCost, percentRight, headCost = 0]) => [rowCost, percentRight, headCost]);
  return (await execute(program, costs.map(String))).stdout.trim().split("\n").map(Number);
}

describe.runIf(process.platform === "linux")("the drafter", () => {
  beforeAll(async () => {
    const flags = ["-D_GNU_SOURCE", "-Inative", "-Igenerated/native", "-o", program];
    const { status, stderr } = await execute(process.env.CC ?? "cc", [...flags, "test/engine/draft-costs.c", "-lm"]);
    expect(status, stderr).toBe(0);
  });

  it.for([
    ["are wrong", IN_MEMORY, 0],
    ["are seldom right", 0.3, 10],
    ["are often right, but read more experts", FROM_DISK, 60],
    ["are seldom right, and read more experts", FROM_DISK, 25],
  ] as const)("loses at most 3 percent where guesses %s", async ([, rowCost, percentRight]) => {
    for (const headCost of [0, 0.03, 0.3])
      expect((await times([rowCost, percentRight, headCost]))[0]).toBeLessThan(1.03);
  });

  it("rests a head that is wrong, or whose own experts take too long, until that changes", async () => {
    for (const bad of [
      [IN_MEMORY, 0, 0.05],
      [IN_MEMORY, 85, 1],
    ] as const) {
      const [resting, drafting] = await times([...bad], [IN_MEMORY, 85, 0.05]);
      expect([resting < 1.03, drafting < 0.6]).toEqual([true, true]);
    }
  });

  it("drafts again once guesses are right, or the experts are in memory", async () => {
    expect((await times([IN_MEMORY, 0], [IN_MEMORY, 90]))[1]).toBeLessThan(0.5);
    expect((await times([FROM_DISK, 60], [IN_MEMORY, 60]))[1]).toBeLessThan(0.67);
  });
});
