import { describe, expect, test } from "vitest";
import { coli, json, refusal } from "../support/commands.ts";

describe("coli kernels", () => {
  test("every kernel agrees with its portable version, on every instruction set and number of threads", async () => {
    const { passed, isas, kernels } = await json(coli(["kernels", "--json"]));
    expect(passed).toBe(true);
    expect(isas[0]).toBe("portable");
    expect(kernels.map(({ name }) => name)).toEqual(expect.arrayContaining(["coli_linear", "coli_mixture"]));
    for (const { name, rows, errors, bench } of kernels) {
      expect(rows, name).toBeGreaterThanOrEqual(3);
      expect(Object.keys(errors), name).toEqual(isas);
      expect(bench).toEqual([]);
    }
  });

  test("a name picks a kernel or a file of them, and COLI_ISA an instruction set", async () => {
    const env = { COLI_ISA: "portable" };
    const { isas, kernels } = await json(coli(["kernels", "rmsNorm", "weigh", "--json"], { env }));
    expect(kernels.map(({ name }) => name)).toEqual(["coli_add_weighted", "coli_apply_gain", "coli_rms_norm"]);
    expect(isas).toEqual(["portable"]);
  });

  test("an unknown name is refused with those there are", async () => {
    expect(await refusal(coli(["kernels", "linaer"]))).toMatch(/"linaer".*Choose from: .*linear/);
  });
});
