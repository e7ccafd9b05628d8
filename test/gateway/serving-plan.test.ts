import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { families } from "../../generated/launcher/dispatch.ts";
import { openCheckpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { ROOT, scratchFolder } from "../support/commands.ts";

const folder = scratchFolder();
copyFileSync(join(ROOT, "bench/geometries/olmoe.json"), join(folder, "config.json"));
const model = openCheckpoint(families, folder);
const plan = (settings: Settings) => planModel(model, { quant: "int4", ctx: 1024, serves: true, ...settings }, false);

it("counts each session, the snapshots and the gateway", () => {
  const [run, one] = [plan({ ram: 64, serves: false }), plan({ ram: 64, kvSlots: 1, snapshotGb: 0 })];
  const many = plan({ ram: 64, kvSlots: 9, snapshotGb: 2 });
  expect(run).toMatchObject({ slots: 1, snapshot_bytes: 0 });
  expect(one.ram_bytes).toBeGreaterThan(run.ram_bytes);
  expect(many).toMatchObject({ slots: 9, snapshot_bytes: 2e9, state_bytes: run.state_bytes });
  expect(many.ram_bytes - one.ram_bytes).toBeGreaterThan(8 * run.state_bytes + 2e9);
  expect(plan({ ram: 2, kvSlots: 16 }).fits).toBe(false);
});

it("takes up to four sessions unasked, within the budget, and for at most a tenth of a cache that streams", () => {
  const slots = new Set<number>();
  for (let ram = 0.5; ram < 6; ram += 0.29) {
    const [chosen, least] = [plan({ ram }), plan({ ram, kvSlots: 1, snapshotGb: 0 })];
    expect([chosen.fits, chosen.chunk], `${ram} GB`).toEqual([least.fits, least.chunk]);
    expect(chosen.cap, `${ram} GB`).toBeGreaterThanOrEqual(least.cap === 64 ? 64 : 0.9 * least.cap);
    slots.add(chosen.slots);
  }
  expect([...slots].sort()).toEqual([1, 2, 3, 4]);
});

it("counts the logits of an echo", () => {
  const wider = { ...model, sizes: { ...model.sizes, logits: model.sizes.logits + 1000 } };
  const settings = { quant: "int4", ctx: 1024, serves: true, ram: 64 } as const;
  expect(planModel(wider, settings, false).ram_bytes - plan(settings).ram_bytes).toBe(1000 * 32 * 4);
});
