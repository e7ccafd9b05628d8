import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { tokenCosts } from "../../bench/limits.ts";
import { cutGeometry, geometryFile, layersThatFit } from "../../bench/models.ts";
import { modelName } from "../../bench/workload.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { workspaceHost } from "../../workspace/host.ts";

const root = join(import.meta.dirname, "../..");
const host = workspaceHost(root);
const scratch = mkdtempSync(join(tmpdir(), "coli-models-"));
afterAll(() => rmSync(scratch, { recursive: true }));

test("a token's costs agree with those counted by hand for OLMoE", async () => {
  writeFileSync(join(scratch, "config.json"), JSON.stringify(cutGeometry(geometryFile(root, "olmoe"), 16)));
  const checkpoint = openCheckpoint(await host.families(), scratch);
  const plan = planModel(checkpoint, { quant: "int4" }, false);
  const { prefill, decode } = tokenCosts(checkpoint, plan, 544);
  expect((prefill / 1e9).toFixed(3)).toBe("1.076");
  // Keys and values of 2,048 halves, in 16 layers.
  expect(decode - plan.token_bytes).toBe(544 * 2 * 2048 * 2 * 16);
});

test("layers are cut to the memory, in whole steps", async () => {
  const config = geometryFile(root, "qwen36");
  // A model that is written already needs no room on the disk.
  mkdirSync(join(scratch, `${modelName(cutGeometry(config, 8), "int4")}-int4`));
  const setup = { scratch, local: { host, launcher: "" } };
  expect(await layersThatFit(setup, config, 4, 16e9)).toBe(8);
  await expect(layersThatFit(setup, config, 4, 4e9)).rejects.toThrow("Not even 4");
});
